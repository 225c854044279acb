"""An upsert makes or edits the one record that has a source's id."""

from onefold.imports.upsert import Upsert, upsert
from onefold.records.kinds import CONTACT
from tests.support.events import events
from tests.support.merges import merge
from tests.support.races import in_background, wait_until_blocked


def send(api, id, expect=None, source="crm", **fields):
    return api.post("/contacts/upsert", {"source": source, "id": id, **fields}, expect=expect)


def test_it_creates_then_edits_only_the_given_fields_and_a_repeat_changes_nothing(api, sql):
    made = send(api, "1", 201, first_name="Ann", job_title="Buyer", emails=["a@example.com"], custom={"a": 1})
    change = {"job_title": None, "emails": ["B@example.com"], "custom": {"b": 0}}

    edited = send(api, "1", 200, source="CRM", **change)

    assert edited == api.get("/contacts/crm:1") == made | change | {"emails": ["b@example.com"], "version": 2}
    before = events(sql)
    assert (send(api, "1", 200, **change), events(sql)) == (edited, before)


def test_a_repeated_request_gets_the_first_status(api):
    for key, status in ("first", 201), ("second", 200):
        for _ in range(2):
            api.post("/contacts/upsert", {"source": "crm", "id": "1"}, headers={"Idempotency-Key": key}, expect=status)


def test_an_absorbed_id_edits_the_survivor_and_takes_away_only_what_it_gave(api):
    acme, beta = ({"id": api.organization()["id"], "role": None} for _ in range(2))
    ann = send(api, "1", job_title="Buyer", emails=["a@example.com"], organizations=[acme], email_opt_out=True)
    twin = send(api, "2", birth_date="1984-03-09", emails=["b@example.com"], organizations=[beta], custom={"x": 1})
    merge(api, ann, twin)
    blanks = {"job_title": None, "birth_date": None, "organizations": [], "custom": {}, "email_opt_out": False}

    after = send(api, "2", 200, first_name="Ann", emails=["c@example.com"], **blanks)

    assert (after["id"], after["first_name"], after["job_title"]) == (ann["id"], "Ann", "Buyer")
    assert (sorted(after["emails"]), after["organizations"]) == (["a@example.com", "c@example.com"], [acme])
    assert (after["birth_date"], after["custom"], after["email_opt_out"]) == (None, {}, True)


def test_a_sync_takes_upserted_values_for_the_sources_and_an_upsert_takes_back_a_gone_id(api, importer):
    send(api, "1", first_name="Ann", job_title="Buyer", emails=["a@example.com"], address={"city": "Oslo"})
    send(api, "1", last_name="Lee")
    bo = send(api, "2", first_name="Bo")
    importer.run("ID,Name,Job Title,Email,City\n1,Ann,,,\n", source="crm", sync=True)
    ann = api.get("/contacts/crm:1")
    assert (ann["last_name"], ann["job_title"], ann["emails"], ann["address"]) == (None, None, [], None)
    assert send(api, "2", 200) == bo | {"version": 3}


def test_a_batch_is_done_in_order_and_all_or_nothing(api):
    rows = [{"source": "crm", "id": id, "name": name} for id, name in (("1", "A"), ("2", "B"), ("1", "C"))]
    first, second, third = api.post("/organizations/batch-upsert", {"data": rows}, expect=200)["data"]
    assert (first, first["name"], first["version"], second["name"]) == (third, "C", 1, "B")

    loop = [rows[0] | {"parent_id": "crm:2"}, rows[1] | {"parent_id": "crm:1"}]
    assert api.post("/organizations/batch-upsert", {"data": loop}, expect=409)["code"] == "hierarchy_loop"
    large = [rows[0], rows[1] | {"custom": {"text": "x" * 140_000}}]
    assert api.post("/organizations/batch-upsert", {"data": large}, expect=422)["errors"][0]["field"] == "data.1"
    api.post("/organizations/batch-upsert", {"data": rows[:1] * 1001}, expect=422)
    assert api.items("/organizations") == [first, second]


def test_one_that_races_another_or_an_import_makes_no_second_record(api, importer, transaction, sql):
    path = importer.upload("ID,Name\n1,Ann\n", source="crm")
    with transaction() as tx:
        upsert(tx, CONTACT, [Upsert("crm", "1", {})])
        second = in_background(send, api, "1", 200)
        wait_until_blocked(sql)
        imported = in_background(importer.finish, path)
        wait_until_blocked(sql, 2)
    assert imported.result()["counts"]["updated"] == 1
    assert [each["id"] for each in importer.contacts()] == [second.result()["id"]]


def test_it_brings_back_a_deleted_contact_but_not_an_erased_one(api):
    api.delete(f"/contacts/{send(api, '1')['id']}")
    api.post(f"/contacts/{send(api, '1', 201)['id']}/erase")
    assert send(api, "1", 409)["code"] == "erased"
