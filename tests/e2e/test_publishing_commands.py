"""From `onefold publishers grant` to `onefold listen`, against a real server."""

import psycopg
import pytest

from tests.e2e.machine import Machine, listening
from tests.support.own_events import INVOICE, publish_in_sql


def test_a_granted_role_publishes_until_it_is_revoked(server, tmp_path):
    machine = Machine(tmp_path, ONEFOLD_DATA=str(server.data))
    server.api.post("/v1/event-types", {"type": "invoice.paid", "schema": INVOICE})
    workspace = server.api.get("/v1/workspace")["id"]
    with server.connect(autocommit=True) as shop:
        shop.execute('CREATE ROLE "The shop"; SET ROLE "The shop"')
        assert "there is no role 'shop'" in machine.refusal("publishers", "grant", "shop")
        assert workspace in machine.run("publishers", "grant", "The shop")
        assert machine.json("publishers", "list") == [{"role": "The shop", "workspace_id": workspace}]
        with listening(machine) as (process, _):
            publish_in_sql(shop, workspace, '{"total": 1.10}')
            assert process.stdout.readline().split()[1:3] == ["invoice.paid", "inv-1"]
            assert process.stdout.readline() == '  {"total": 1.10}\n'
        machine.run("publishers", "revoke", "The shop")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            publish_in_sql(shop, workspace, {"total": 1})
