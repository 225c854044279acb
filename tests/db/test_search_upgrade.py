"""What release 0.1 stored is found by the searches that came later."""

from dataclasses import replace

from onefold.db import Database
from onefold.db.migrate import migrate
from onefold.jsontext import from_json
from onefold.records import indexing
from onefold.records.kinds import CONTACT
from tests.db.test_releases import RELEASES, load
from tests.support.api import Api


def test_an_apostrophe_an_external_id_and_a_changed_field_are_found(databases, runtime, tmp_path):
    release = from_json((RELEASES / "0.1.json").read_text())
    contact = release["rows"]["contacts"][0]
    contact |= {"last_name": "D’Évreux", "external_ids": [{"source": "crm", "id": "77"}]}
    key = indexing.lookup_key(contact["workspace_id"], CONTACT, indexing.external_id_term("crm", "77"))
    release["rows"]["lookups"].append({"key": key, "record_id": contact["id"]})
    edit = next(entry for entry in release["rows"]["audit"] if entry["details"].get("changed_fields"))
    runtime = replace(runtime, database=Database(databases.create("template0")))
    load(runtime, release, tmp_path)
    migrate(runtime.database)

    def ids(path, **query):
        return [each["id"] for each in Api(runtime, release["key"]).items(path, **query)]

    assert ids("/contacts", q="evreux") == ids("/contacts", q="77") == [contact["id"]]
    assert edit["id"] in ids("/audit", field=edit["details"]["changed_fields"][0])
    runtime.database.close()
