"""What the audit log keeps of an edit, whom it names, and how it is searched."""

from datetime import UTC, datetime
from time import sleep

from onefold import adoption, history
from onefold.audit import reading
from tests.console.sample_workspace import wait_for
from tests.imports.support import Importer
from tests.support.merges import group, merge, path_of, tables_holding
from tests.support.subscribers import Subscriber
from tests.support.tables import adopt, merge_rows, plan_rows


def changes(api, **query):
    """Oldest first."""
    entries = api.items("/audit", **query)[::-1]
    return [tuple(change.values()) for entry in entries for change in entry["changes"] or ()]


def found(api, **query):
    return [(entry["action"], entry["subject_name"]) for entry in api.items("/audit", **query)]


def test_every_way_of_editing_keeps_the_old_and_the_new_value(api):
    importer = Importer(api)
    importer.run("Id,Email,Job Title\n1,ann@example.org,Cook\n", source="crm")
    importer.run("Id,Email,Job Title\n1,ann@example.org,Chef\n", source="crm")
    (ann,) = api.items("/contacts")
    api.patch(path_of(ann), {"custom": {"tier": 1, "big": 2**70}})
    api.patch(path_of(ann), {"custom": {"tier": True, "big": 2**70}})
    task = api.post(f"{path_of(ann)}/tasks", {"title": "Call"})
    api.patch(f"{path_of(ann)}/tasks/{task['id']}", {"title": "Call", "due_on": "2030-01-02"})
    merge(api, ann, api.contact(last_name="Lee"))
    assert changes(api, subject_id=ann["id"]) == [
        ("job_title", "Cook", "Chef"),
        ("custom.tier", None, 1),
        ("custom.big", None, 2**70),
        ("custom.tier", 1, True),
        ("due_on", None, "2030-01-02"),
        ("last_name", None, "Lee"),
    ]
    assert api.items(f"{path_of(ann)}/history")[0]["changes"] == [
        {"field": "last_name", "before": None, "after": "Lee"}
    ]


def test_a_connections_settings_are_kept_but_not_its_address(api, receiver):
    connection = Subscriber(api, receiver.url).connection
    api.patch(f"/connections/{connection['id']}", {"url": f"{receiver.url}?token=1", "max_in_flight": 2})
    assert changes(api, subject_id=connection["id"]) == [("max_in_flight", 16, 2)]


def test_erasing_a_deleted_contact_removes_its_values_and_names_and_no_one_elses(api, sql):
    ann, twin, bob = (api.contact(first_name=name) for name in ("Quilla", "Quillon", "Bob"))
    api.patch(path_of(twin), {"first_name": "Quil", "custom": {"quilting": "quilts"}})
    api.patch(path_of(bob), {"first_name": "Rob", "custom": {"tier": 1}})
    merge(api, ann, twin)
    api.delete(path_of(ann))
    assert {"audit", "audit_fields"} <= tables_holding(sql, "quil")

    api.post(f"{path_of(ann)}/erase")
    assert tables_holding(sql, "quil") == tables_holding(sql, "Quil") == set()
    assert changes(api) == [("first_name", "Bob", "Rob"), ("custom.tier", None, 1)]
    assert found(api, field="first_name") == [("contact.updated", "Rob"), ("contact.updated", None)]


def test_an_adopted_rows_values_go_when_a_column_is_hidden_or_the_row_is_erased(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, last_name text, tier text, password text);
           INSERT INTO customer VALUES (1, 'Lee', NULL, NULL), (2, 'Leigh', 'gold', 'hunter2'),
                                       (3, NULL, NULL, NULL), (4, 'Quill', 'gold', NULL)""")
    adopt(api, "customer", show=["tier"])
    merge_rows(api, 1, 2)
    assert (changes(api), found(api, q="leigh")) == ([("tier", None, "gold")], [("customer.deleted", "Leigh")])

    with api.runtime.transaction() as tx:
        adoption.unadopt(tx, "customer")
    adopt(api, "customer")
    assert (changes(api), found(api, q="leigh")) == ([], [])
    merge_rows(api, 3, 4)
    assert changes(api) == [("last_name", None, "Quill")]
    api.post("/tables/customer/rows/3/erase")
    assert tables_holding(sql, "Quill") == set()


def test_a_column_that_is_hidden_later_leaves_snapshots_and_plans(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, last_name text, version text, pin text);
           INSERT INTO customer SELECT n, 'Lee', 'v' || n, 'hunter' || n FROM generate_series(1, 4) n""")
    adopt(api, "customer", show=["version", "pin"])
    merge_rows(api, 1, 2)
    plan = plan_rows(api, 3, 4)
    paths = ["/audit", "/tables/customer/rows/1/history", "/merge-plans", f"/merge-plans/{plan['id']}"]
    assert [path for path in paths if "hunter" in str(api.get(path))] == paths

    with api.runtime.transaction() as tx:
        adoption.unadopt(tx, "customer")
    adopt(api, "customer", show=["version"])
    assert [path for path in paths if "hunter" in str(api.get(path))] == []
    assert api.get(paths[-1])["result"] == {"id": "3", "last_name": "Lee", "version_": "v3"}


def test_what_a_removed_task_or_hold_was_called_stays_until_an_erasure(api, sql):
    ann = api.contact(first_name="Ann")
    added = {"notes": {"text": "Quiet"}, "tasks": {"title": "Quiz her"}, "holds": {"reason": "Quit claim"}}
    for what, fields in added.items():
        api.delete(f"{path_of(ann)}/{what}/{api.post(f'{path_of(ann)}/{what}', fields)['id']}")
    assert changes(api) == [("title", "Quiz her", None), ("reason", "Quit claim", None)]
    api.post(f"{path_of(ann)}/erase")
    assert tables_holding(sql, "Quiz") == tables_holding(sql, "Quit") == set()


def test_a_pair_that_is_kept_apart_is_named_by_its_records(api):
    api.post("/not-duplicates", {"record_ids": [api.contact(first_name=name)["id"] for name in ("Ann", "Anna")]})
    assert found(api)[0] == ("not_duplicate.created", "Ann and Anna")


def test_a_reader_sees_who_acted_and_the_names_of_what_was_removed(api, receiver):
    key = api.post("/keys", {"role": "editor", "name": "Maren"})
    maren, reader = api.with_key(key["key"]), api.with_role("reader")
    ann, gone = maren.contact(first_name="Ann"), maren.organization(name="Acme")
    maren.post(f"{path_of(ann)}/notes", {"text": "Hello"})
    maren.delete(path_of(gone))
    hook = Subscriber(api, f"{receiver.url}?token=1", name="Billing")
    api.delete(f"/connections/{hook.connection['id']}")
    api.delete(f"/installations/{hook.installation['id']}")
    api.delete(f"/keys/{key['id']}")

    entries = reader.items("/audit")
    assert [entry["action"] for entry in entries if not (entry["actor_name"] and entry["subject_name"])] == [
        "workspace.created"
    ]
    assert {"Maren", "Acme", "Billing", "contact.created → Billing"} <= {entry["subject_name"] for entry in entries}
    assert reader.items(f"{path_of(ann)}/history")[0]["actor_name"] == "Maren"
    assert reader.items(f"{path_of(ann)}/notes")[0]["created_by_name"] == "Maren"
    assert reader.items(f"/installations/{hook.installation['id']}/history")[0]["actor_name"] == "First key"


def test_a_reader_sees_who_approved_merged_and_kept_apart(api):
    maren, reader = api.with_key(api.post("/keys", {"role": "editor", "name": "Maren"})["key"]), api.with_role("reader")
    ids = [api.contact(first_name="Ann")["id"] for _ in range(3)]
    maren.post("/not-duplicates", {"record_ids": [ids[0], ids[2]]})
    batch = api.post("/merge-batches", {"groups": [group(*ids[:2])]})
    maren.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    wait_for(api, "/merges?status=succeeded", lambda merges: merges["data"])
    fields = {"merges": "executed", "merge-plans": "approved", "merge-batches": "approved", "not-duplicates": "created"}
    for path, verb in fields.items():
        assert [each[f"{verb}_by_name"] for each in reader.items(f"/{path}")] == ["Maren"], path


def test_a_field_is_found_by_the_words_of_the_form(api):
    ann = api.contact(first_name="Ann")
    api.patch(path_of(ann), {"address": {"city": "Cork"}})
    api.patch(path_of(ann), {"emails": ["ann@example.org"]})
    for label, field in ("City", "address"), ("Postal code", "address"), ("Email", "emails"):
        assert [change[0] for change in changes(api, field=label)] == [field]


def test_the_log_is_searched_by_name_person_field_and_time(api, stranger):
    maren = api.with_key(api.post("/keys", {"role": "editor", "name": "Maren Ødegård"})["key"])
    ann, bob = api.contact(first_name="Ann", last_name="O'Dwyer"), api.contact(first_name="Bob")
    maren.patch(path_of(ann), {"last_name": "Berg", "custom": {"tier": 1, "last_name": "Berg"}})
    sleep(0.002)  # An entry's time is in whole milliseconds, and is that of the real clock.
    between = datetime.now(UTC).isoformat()
    sleep(0.002)
    api.patch(path_of(bob), {"last_name": "Stone"})
    maren.delete(path_of(bob))

    edit, other, deletion = (
        ("contact.updated", "Ann Berg"),
        ("contact.updated", "Bob Stone"),
        ("contact.deleted", "Bob Stone"),
    )
    assert found(api, q="berg") == found(api, q="dwyer") == [edit, ("contact.created", "Ann Berg")]
    assert found(api, q="stone", limit=1) == [deletion, other, ("contact.created", "Bob Stone")]
    assert found(api, actor="maren") == found(api, actor="odegard") == [deletion, edit]
    assert found(api, field="last_name") == found(api, field="Last Name") == [other, edit]
    assert found(api, field="custom") == found(api, field="custom.tier") == found(api, field="tier") == [edit]
    assert found(api, field="last_name", actor="MAREN") == found(api, q="ann", field="last_name") == [edit]
    assert (found(api, since=between), found(api, until=between)[0]) == ([deletion, other], edit)
    assert found(api, actor="nobody") == found(api, q="nobody") == found(api, until="0001-01-01T00:00:00Z") == []
    for query in {"q": "ann"}, {"q": "stone"}, {"q": ann["id"]}, {"actor": "maren"}, {"field": "last_name"}:
        assert found(stranger, **query) == []


def test_a_search_that_tests_many_entries_ends_its_pages_early_and_misses_none(api, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ENTRIES_TESTED", 2)
    ann = api.contact(first_name="Ann")
    api.with_role("editor").patch(path_of(ann), {"job_title": "Cook"})
    for title in "ABCD":
        api.patch(path_of(ann), {"job_title": title})
    assert api.get("/audit", field="job_title", actor="editor")["data"] == []
    assert changes(api, field="job_title", actor="editor") == [("job_title", None, "Cook")]
    assert len(changes(api, field="job_title", actor="first", limit=1)) == 4


def test_a_name_that_too_many_records_have_is_refused(api, monkeypatch):
    monkeypatch.setattr(history, "MAX_RECORDS_SEARCHED", 1)
    api.post("/contacts/batch", {"data": [{"first_name": "Ann"}, {"first_name": "Anna"}]})
    assert "matches more than 1 records" in api.get("/audit", q="ann", expect=422)["detail"]
