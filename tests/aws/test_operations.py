"""The functions that serve whoever deploys Onefold: migrate and admin."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from psycopg.conninfo import conninfo_to_dict

from onefold.aws.runtime import lambda_runtime
from onefold.vault import Vault
from tests.aws.cloud import CloudApi


@pytest.fixture
def deploy(cloud, databases, monkeypatch):
    """Calls the migrate function on an empty database as CloudFormation does, and returns the answer that it sends."""
    monkeypatch.setenv("ONEFOLD_DATABASE_NAME", conninfo_to_dict(databases.create("template0"))["dbname"])
    answers = []

    class CloudFormation(BaseHTTPRequestHandler):
        def do_PUT(self):
            answers.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()

    def call(request_type, migrations=5, before=None):
        event = {"RequestType": request_type, "StackId": "s", "RequestId": "r", "LogicalResourceId": "Schema"}
        event |= {"ResourceProperties": {"Migrations": str(migrations)}}
        event |= {"OldResourceProperties": {"Migrations": str(before)}} if before else {}
        with HTTPServer(("127.0.0.1", 0), CloudFormation) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            cloud.invoke("migrate", event | {"ResponseURL": f"http://127.0.0.1:{server.server_port}/"})
        return answers.pop()

    return call


def record_a_newer_migration():
    with lambda_runtime().transaction() as tx:
        tx.insert("migrations", [{"name": "9999_newer.sql", "checksum": ""}])


def test_a_first_deploy_makes_the_schema_and_a_removal_keeps_it(cloud, deploy):
    created, deleted = deploy("Create"), deploy("Delete")
    assert created == deleted
    assert (created["Status"], created["RequestId"], created["PhysicalResourceId"]) == ("SUCCESS", "r", "schema")
    assert cloud.invoke("admin", {"command": "create-workspace", "name": "Acme"})["id"].startswith("ws_")


def test_a_refused_migration_stops_the_deploy_and_says_why(deploy):
    deploy("Create")
    record_a_newer_migration()
    answer = deploy("Update", migrations=10, before=9)
    assert answer["Status"] == "FAILED"
    assert "9999_newer.sql" in answer["Reason"]


def test_a_stack_with_another_vault_secret_than_the_databases_is_not_deployed(deploy):
    deploy("Create")
    with lambda_runtime().transaction() as tx:
        tx.run("UPDATE onefold.key_check SET sealed = %(sealed)s", sealed=Vault(lambda: "another key").seal("Onefold"))
    answer = deploy("Create")
    assert (answer["Status"], "vaultSecretArn" in answer["Reason"]) == ("FAILED", True)


def test_a_rollback_is_not_held_up_by_the_newer_schema(deploy):
    deploy("Create")
    record_a_newer_migration()
    assert deploy("Update", migrations=9, before=10)["Status"] == "SUCCESS"


def test_a_migration_that_fails_still_answers_and_quotes_no_data(deploy, monkeypatch):
    monkeypatch.setattr("functions.migrate.upgrade", lambda _: int("ada@example.com"))
    answer = deploy("Create")
    assert (answer["Status"], answer["Reason"]) == ("FAILED", "The migration failed with ValueError. The log has more.")


@pytest.mark.parametrize(
    ("setting", "cause"), [("NAME", 'database "missing" does not exist'), ("SECRET", "ResourceNotFoundException")]
)
def test_a_database_out_of_reach_stops_the_deploy_and_says_why(deploy, monkeypatch, setting, cause):
    monkeypatch.setenv(f"ONEFOLD_DATABASE_{setting}", "missing")
    monkeypatch.setattr("functions.migrate.PAUSE_SECONDS", 0)
    answer = deploy("Create")
    assert answer["Status"] == "FAILED"
    assert answer["Reason"].startswith("Could not connect to the database: ")
    assert cause in answer["Reason"]


def test_the_first_key_and_a_recovery_key_are_admins_and_are_never_logged(cloud, logged):
    first = cloud.invoke("admin", {"command": "create-workspace", "name": "Acme"})
    second = cloud.invoke("admin", {"command": "create-key", "workspace_id": first["id"]})
    for key in first["key"], second["key"]:
        assert [each["role"] for each in CloudApi(cloud, key).items("/keys")] == ["admin", "admin"]
        assert key not in str(logged())


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ({"command": "destroy"}, "command: "),
        ({"command": "create-workspace"}, "name: "),
        ({"command": "create-key", "workspace_id": "ws_nowhere"}, "There is no workspace ws_nowhere."),
    ],
)
def test_a_bad_command_is_told_what_is_wrong(cloud, command, error):
    assert cloud.invoke("admin", command)["error"].startswith(error)


def test_check_names_what_is_broken(cloud, api, sql):
    contact = api.contact(first_name="Ada")
    note = api.post(f"/contacts/{contact['id']}/notes", {"text": "Called"})
    assert cloud.invoke("admin", {"command": "check"}) == {"sound": True, "findings": []}

    sql("SET session_replication_role = replica; DELETE FROM onefold.contacts")
    report = cloud.invoke("admin", {"command": "check"})
    assert report["sound"] is False
    assert note["id"] in report["findings"][0]["examples"]
