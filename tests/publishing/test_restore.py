"""Own events across a backup and a restore, which leaves out Postgres's own grants."""

from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from onefold import checks
from onefold.db import Database
from onefold_cli.host import backups
from onefold_cli.host.folder import DataFolder
from tests.support.api import Api
from tests.support.own_events import INVOICE_PAID, publish, publish_in_sql, subscribe_to_invoices
from tests.support.subscribers import deliver


def test_a_restore_keeps_types_keys_and_consent_and_a_role_publishes_once_granted_again(
    api, stranger, runtime, workspace, sql, role, databases, database_url, tmp_path
):
    puller = subscribe_to_invoices(api)
    api.patch(puller.installation_path, {"accepted_fields": {INVOICE_PAID: ["total"]}})
    developer = api.post("/keys", {"role": "integration", "installation_id": puller.installation["id"]})["key"]
    sql("SELECT onefold.grant_publish(%s, %s)", role, workspace.id)
    first = publish(api, key="once", total=1, note="not granted")

    folder, url = DataFolder(tmp_path), databases.create("template0")
    backups.back_up(folder, database_url, tmp_path / "backup.zip")
    with backups.unpacked(tmp_path / "backup.zip", folder) as backup:
        backups.restore(backup, folder, url)

    with psycopg.connect(url, autocommit=True) as app, closing(Database(url)) as database:
        assert app.execute("SELECT workspace_id, role FROM onefold.publishers").fetchall() == [(workspace.id, role)]
        app.execute(f'SET ROLE "{role}"')
        with pytest.raises(InsufficientPrivilege):
            publish_in_sql(app, workspace.id, {"total": 2})
        app.execute("RESET ROLE")
        app.execute("SELECT onefold.grant_publish(%s, %s)", [role, workspace.id])
        app.execute(f'SET ROLE "{role}"')
        assert publish_in_sql(app, workspace.id, {"total": 3}, key="once") == first
        publish_in_sql(app, workspace.id, {"total": 4, "note": "not granted"})
        with pytest.raises(InsufficientPrivilege):
            publish_in_sql(app, stranger.get("/workspace")["id"], {"total": 5})
        app.execute(f'RESET ROLE; DROP OWNED BY "{role}"')

        restored = replace(runtime, database=database)
        puller.api = Api(restored, api.key)
        deliver(restored)
        assert puller.api.get(f"/event-types/{INVOICE_PAID}") == api.get(f"/event-types/{INVOICE_PAID}")
        assert [event["data"] for event in puller.pull()["data"]] == [{"total": 1}, {"total": 4}]
        assert len(Api(restored, developer).items("/deliveries")) == 2
        assert checks.run(restored) == []
