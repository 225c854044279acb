"""A warm function's way to a database that demands TLS and a password."""

from contextlib import closing

import pytest
import trustme
from psycopg.conninfo import make_conninfo

from onefold.aws.runtime import lambda_runtime
from onefold.aws_clients import client
from onefold.db import Database
from onefold.db.migrate import migrate
from tests.aws.cloud import CloudApi
from tests.support.tls_postgres import tls_postgres

HANG_UP = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE usename = 'crm'"


@pytest.fixture(scope="module")
def postgres():
    with tls_postgres() as server:
        with closing(Database(make_conninfo(server.owner_url, dbname=server.name, user="crm"))) as database:
            migrate(database)
        yield server


@pytest.fixture
def health(cloud, postgres, monkeypatch):
    cloud.store_login(postgres.new_login())
    for name in ("host", "port", "name", "ca"):
        monkeypatch.setenv(f"ONEFOLD_DATABASE_{name.upper()}", str(getattr(postgres, name)))
    return lambda: CloudApi(cloud, "").request("GET", "/health").status


def test_a_dropped_connection_is_replaced_unnoticed(health, postgres):
    assert health() == 200
    assert postgres.sql(HANG_UP) == [(True,)]
    assert health() == 200


def test_a_rotated_password_is_taken_up(health, postgres, cloud):
    assert health() == 200
    cloud.store_login(postgres.new_login())
    postgres.sql(HANG_UP)
    assert health() == 200


def test_a_rotation_between_the_fetch_and_the_login_is_survived(health, postgres, cloud, monkeypatch):
    secrets = client("secretsmanager")

    def fetch_then_rotate(**request):
        patch.undo()
        stale = secrets.get_secret_value(**request)
        cloud.store_login(postgres.new_login())
        return stale

    with monkeypatch.context() as patch:
        patch.setattr(secrets, "get_secret_value", fetch_then_rotate)
        assert health() == 200


def test_a_password_that_cannot_be_fetched_means_try_again(health, monkeypatch):
    monkeypatch.setenv("ONEFOLD_DATABASE_SECRET", "missing")
    assert health() == 503


def test_a_server_that_another_authority_vouches_for_is_refused(health, monkeypatch, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("ONEFOLD_DATABASE_CA", str(tmp_path / "other.pem"))
    assert health() == 503


def test_a_server_with_another_name_is_refused(health, monkeypatch):
    monkeypatch.setenv("ONEFOLD_DATABASE_HOST", "127.0.0.1")
    assert health() == 503


def test_the_functions_statement_limit_reaches_the_session(health):
    with lambda_runtime().transaction() as tx:
        assert tx.value("SHOW statement_timeout") == "25s"
