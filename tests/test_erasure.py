import json
import tracemalloc

import pytest

from onefold import checks, erasure
from onefold.duplicates import worker as scans
from onefold.imports.jobs import service as imports
from onefold.imports.jobs import storage
from onefold.imports.jobs import worker as importing
from onefold.imports.jobs.worker import sweep
from onefold.imports.models import NewImport
from onefold.merges.models import PlanRequest
from onefold.merges.planning import plans
from onefold.records.erasure import LAST_VERSION
from onefold.runtime import Deadline
from tests.imports.support import Importer, as_workbook
from tests.support.events import events
from tests.support.merges import execute, group, merge, path_of, plan, run_task, submit
from tests.support.races import in_background, wait_until_blocked
from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, deliver

FILE = """First Name,Last Name,Email,Phone,Street,Favourite
Quillon,Zarathe,quillon@zarathe.example,+4722987654,9 Xylem Row,marzipan
Quillon,Zarathe,qz@post.example,+4722987654,9 Xylem Row,marzipan
Quilon,Zarathe,q.zarathe@mail.example,+4722987654,9 Xylem Row,marzipan
Bystander,Keeps,bystander@example.com,,,
"""
PERSONAL = "quil", "zarathe", "qz@post", "22987654", "xylem", "marzipan"
ONCE = {"Idempotency-Key": "once"}


@pytest.fixture
def places(sql, runtime):
    """For each of the words that is anywhere, the tables and stored files that hold it."""

    def search(words=PERSONAL):
        tables = sql("SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_schema)'")
        texts = {
            table: " ".join(row["text"] for row in sql(f'SELECT t::text AS text FROM "{schema}"."{table}" t'))
            for schema, table in (row.values() for row in tables)
        }
        sealed = sql("SELECT sealed_body FROM onefold.saved_responses WHERE sealed_body IS NOT NULL")
        texts["saved_responses"] += " ".join(runtime.vault.open(row["sealed_body"]) for row in sealed)
        texts |= {file["name"]: file["content"].decode("latin-1") for file in sql("SELECT * FROM onefold.files")}
        found = {word: [place for place, text in texts.items() if word in text.lower()] for word in words}
        return {word: holders for word, holders in found.items() if holders}

    return search


@pytest.fixture
def traces(places):
    """Which of the person's values are in any table, or in a stored file."""
    return lambda words=PERSONAL: list(places(words))


def test_nothing_of_the_person_or_of_the_records_they_absorbed_is_left(api, sql, runtime, traces):
    with Receiver(reply(200, b"Thanks for Quillon Zarathe")) as receiver:
        Subscriber(api, receiver.url, "contact.merged")
        importer = Importer(api)
        importer.finish(importer.upload(FILE), "preview")
        upload = importer.upload(FILE)
        sql("UPDATE onefold.imports SET filename = 'Quillon Zarathe.csv'")
        importer.finish(upload)
        first, second, third, bystander = api.items("/contacts")
        api.post("/duplicate-scans", {"kind": "contact"})
        scans.work(runtime, Deadline(60))
        api.post("/not-duplicates", {"record_ids": [first["id"], bystander["id"]]})
        api.post(f"{path_of(first)}/notes", {"text": "Quillon likes marzipan"}, headers=ONCE)
        api.post(f"{path_of(second)}/tasks", {"title": "Call Quillon"})
        sql("""CREATE TABLE cards (who text PRIMARY KEY REFERENCES onefold.contacts, holder text);
               SELECT onefold.register_policy('cards', 'survivor')""")
        sql("INSERT INTO cards VALUES (%s, 'Quillon'), (%s, 'Q. Zarathe')", first["id"], second["id"])

        refused = plan(api, second, first)
        hold = api.post(f"{path_of(first)}/holds", {"reason": "Zarathe objects"})
        assert execute(api, refused)["failure"]["code"] == "blocked"
        api.delete(f"{path_of(first)}/holds/{hold['id']}")
        merge(api, second, first)
        merge(api, third, second)
        open_plan = plan(api, bystander, third)
        deliver(runtime)
    sql("DELETE FROM cards")
    assert traces() == list(PERSONAL)

    erased = api.post(f"{path_of(third)}/erase")

    assert traces() == []
    assert erased == {"erased_ids": [third["id"], first["id"], second["id"]]}
    assert api.items("/contacts") == [bystander]
    assert events(sql)[3]["data"] == bystander
    assert api.get(f"/merge-plans/{open_plan['id']}")["status"] == "discarded"
    again = api.post(f"{path_of(first)}/notes", {"text": "Quillon likes marzipan"}, headers=ONCE, expect=409)
    assert again["code"] == "erased"
    assert sql("SELECT 1 FROM onefold.saved_responses WHERE sealed_body IS NULL AND body_hash <> ''") == []
    assert sql("SELECT id FROM onefold.duplicate_groups UNION ALL SELECT id FROM onefold.not_duplicates") == []
    assert checks.run(runtime) == []


def test_no_table_or_file_keeps_any_value_of_a_contact_that_was_used_everywhere(api, runtime, places):
    """Every value of the person holds the mark, so a table that is added later is searched too."""
    mark, importer = "qqmark", Importer(api)
    person = {
        "first_name": f"{mark}first",
        "last_name": f"{mark}läst",
        "emails": [f"{mark}@{mark}.example"],
        "phones": ["+4722987654"],
        "job_title": f"{mark} job",
        "birth_date": "1961-07-23",
        "address": {part: f"{mark} {part}" for part in ("street", "city", "region", "postal_code", "country")},
        "tags": [f"{mark} tag"],
        "external_ids": [{"source": "crm", "id": f"{mark}-id"}],
        "custom": {f"{mark} key": {"nested": [f"{mark} value"]}},
    }
    marks = mark, "22987654", "1961-07-23"
    with Receiver(reply(200, mark.encode())) as taker, Receiver(reply(500, mark.encode())) as refuser:
        bystander = api.contact(first_name="Bystander")
        puller = Subscriber(api, event_type="organization.merged")
        for subscriber in Subscriber(api, taker.url), Subscriber(api, refuser.url), puller:
            subscriber.subscribe("contact.updated")
            subscriber.subscribe("contact.merged")
        firm, twin_firm = api.organization(name="Acme"), api.organization(name="Acme Ltd")
        roles = [{"id": firm["id"], "role": f"{mark} role"}, {"id": twin_firm["id"], "role": f"{mark} other role"}]
        contact = api.post("/contacts", person | {"organizations": roles}, headers=ONCE)
        twin, third = (api.contact(**person | {"job_title": f"{mark} {n}", "external_ids": []}) for n in (2, 3))
        api.patch(path_of(contact), {"emails": [f"{mark}.new@example.com"]}, headers=ONCE)
        api.post(f"{path_of(twin)}/notes", {"text": f"{mark} note"}, headers=ONCE)
        api.post(f"{path_of(twin)}/tasks", {"title": f"{mark} task"}, headers=ONCE)
        refused = plan(api, contact, twin)
        hold = api.post(f"{path_of(twin)}/holds", {"reason": f"{mark} hold"}, headers=ONCE)
        assert execute(api, refused)["status"] == "failed"
        api.delete(f"{path_of(twin)}/holds/{hold['id']}")
        api.post("/duplicate-scans", {"kind": "contact"})
        scans.work(runtime, Deadline(60))
        api.post("/not-duplicates", {"record_ids": [twin["id"], bystander["id"]]})
        api.post("/merge-batches", {"groups": [group(third, twin)]}, headers=ONCE)
        merge(api, contact, twin)
        merge(api, contact, third)
        merge(api, firm, twin_firm)
        plan(api, bystander, contact)
        deliver(runtime)
    importer.finish(importer.upload(importer.pages("/export", format="jsonl")), "preview")
    importer.finish(importer.upload(f"Name,Born\nAl {mark}läst,{mark}\n{mark},a,b,c\n".encode("cp1252")), "preview")
    importer.upload(importer.pages("/export"))
    assert {"events", "audit", "merge_plans", "imports", "import_problems", "delivery_attempts"} < {
        *places([mark])[mark]
    }

    api.post(f"{path_of(contact)}/erase")
    deliver(runtime)

    assert places(marks) == {}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        pytest.param("Quillon,quillon@zarathe.example\nBo,bo@example.com\n", {}, id="a row read as the header"),
        pytest.param("Quillon,Zarathe\n", {"mapping": {"Quillon": "first_name"}}, id="and mapped"),
        pytest.param('{"quillon@zarathe.example": {"vip": true}}\n', {}, id="a key"),
        pytest.param("Notes on Quillon\n\nName,Email\nBo,bo@example.com\n", {}, id="a title"),
        pytest.param("Name,Email\nZoë Zarathe,\n".encode("cp1252"), {}, id="an accented name"),
        pytest.param("ID,Name\ncontact_x,\n" + "{Quillon,,,\n", {}, id="rejects"),
        pytest.param(
            as_workbook([["Name"], ["Bo"]], edit=lambda sheet: setattr(sheet, "title", "Quillon")),
            {"sheet": "Quillon"},
            id="a sheet's name",
        ),
    ],
)
@pytest.mark.parametrize("days_later", [0, 8])
def test_an_import_keeps_no_text_of_its_file(api, runtime, clock, places, content, options, days_later):
    importer = Importer(api)
    path = importer.upload(content, **options)
    importer.finish(path, "preview")
    assert places()
    clock.advance(days=days_later)
    sweep(runtime)

    api.post(f"{path_of(api.contact(first_name='Quillon'))}/erase")

    assert places() == {}
    assert api.get(path)["size"] > 0


@pytest.mark.parametrize("filename", ["QuillonZarathe.vcf", "qz@post.example.vcf", "+47 22987654.vcf"])
@pytest.mark.parametrize("deleted", [False, True])
def test_a_files_name_is_erased_also_from_the_audit_log(api, places, filename, deleted):
    content = b"Name\nBo\n"
    path = f"/imports/{api.post('/imports', {'filename': filename, 'size': len(content)})['id']}"
    api.put(f"{path}/parts/1", content)
    Importer(api).finish(path)
    if deleted:
        api.delete(path)
    contact = api.contact(last_name="Zarathe", emails=["qz@post.example"], phones=["+4722987654"])
    api.post(f"{path_of(contact)}/erase")
    assert places() == {}


def test_a_worker_that_is_still_reading_a_cancelled_import_leaves_no_rows(api, runtime, places, monkeypatch):
    path, contact = Importer(api).upload(FILE), api.contact(first_name="Quillon")
    in_pieces = storage.in_pieces

    def erased_meanwhile(rows):
        for piece in in_pieces(rows):
            api.post(f"{path}/cancel")
            api.post(f"{path_of(contact)}/erase")
            yield piece

    monkeypatch.setattr(storage, "in_pieces", erased_meanwhile)
    api.post(f"{path}/run")
    importing.work(runtime, Deadline(60))
    assert places() == {}


def test_an_import_cannot_begin_behind_the_back_of_an_erasure(api, sql, transaction):
    contact = api.contact(first_name="Quillon", emails=["qz@post.example"])

    def create():
        with transaction() as tx:
            imports.create(tx, NewImport(filename="file.csv", size=10))

    with transaction() as tx:
        erasure.erase_contact(tx, contact["id"])
        creating = in_background(create)
        wait_until_blocked(sql)
    creating.result()


def test_memory_does_not_grow_with_a_contacts_events(api, sql, transaction, traces):
    contact = api.contact(first_name="Quillon", custom={"notes": "x" * 100_000})
    sql("""INSERT INTO onefold.events (id, workspace_id, type, record_id, occurred_at, body)
           SELECT id || n, workspace_id, type, record_id, occurred_at, body
           FROM onefold.events, generate_series(1, 600) n""")
    tracemalloc.start()
    try:
        with transaction() as tx:
            erasure.erase_contact(tx, contact["id"])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 30_000_000  # The events hold 60 MB.
    assert traces() == []


def test_subscribers_are_told_and_what_was_waiting_goes_out_blank(api, runtime):
    puller = Subscriber(api)
    puller.subscribe("contact.deleted")
    contact = api.contact(first_name="Quillon")
    api.post(f"{path_of(contact)}/erase")
    deliver(runtime)
    assert [each["data"] for each in puller.pull()["data"]] == [
        contact | {"first_name": None, "erased": True},
        {"id": contact["id"], "version": 2, "erased": True},
    ]


def test_a_contact_that_was_deleted_earlier_can_still_be_erased(api, stranger, sql, traces):
    survivor, other = api.contact(first_name="Quillon"), api.contact(last_name="Zarathe")
    merge(api, survivor, other)
    api.delete(path_of(survivor))
    stranger.post(f"{path_of(survivor)}/erase", expect=404)
    assert traces() == ["quil", "zarathe"]

    api.post(f"{path_of(survivor)}/erase")
    assert traces() == []
    assert events(sql)[-1]["data"] == {"id": survivor["id"], "version": LAST_VERSION, "erased": True}


@pytest.mark.parametrize("how", ["absorbed", "renamed", "deleted"])
def test_a_file_that_bears_an_earlier_name_loses_it(api, sql, traces, how):
    for filename in "Zarathe.vcf", "Fair.csv":
        api.post("/imports", {"filename": filename, "size": 10})
    contact = api.contact(last_name="Zarathe")
    if how == "absorbed":
        contact = merge(api, api.contact(last_name="King"), contact)
        sql("DELETE FROM onefold.outbox; DELETE FROM onefold.events")
    elif how == "renamed":
        api.patch(path_of(contact), {"last_name": "King"})
    else:
        api.delete(path_of(contact))
    api.post(f"{path_of(contact)}/erase")
    assert traces(["zarathe", "fair.csv"]) == ["fair.csv"]


def test_a_saved_answer_about_an_import_is_erased_too(api):
    upload = {"filename": "Zarathe.vcf", "size": 10}
    api.post("/imports", upload, headers=ONCE)
    api.post(f"{path_of(api.contact(last_name='Zarathe'))}/erase")
    assert api.post("/imports", upload, headers=ONCE, expect=409)["code"] == "erased"


@pytest.mark.parametrize("code", ["held", "referenced", "merged", "import_under_way"])
def test_an_erasure_that_is_refused_removes_nothing(api, sql, traces, code):
    contact = api.contact(first_name="Quillon")
    if code == "held":
        api.post(f"{path_of(contact)}/holds", {"reason": "Litigation"})
    elif code == "referenced":
        sql("CREATE TABLE deals (who text REFERENCES onefold.contacts ON DELETE CASCADE)")
        sql("INSERT INTO deals VALUES (%s)", contact["id"])
    elif code == "merged":
        merge(api, api.contact(), contact)
    else:
        api.post(f"{Importer(api).upload(FILE)}/run")
    before = events(sql)
    assert api.post(f"{path_of(contact)}/erase", expect=409)["code"] == code
    assert (events(sql), api.get(path_of(contact))["first_name"]) == (before, "Quillon")


def test_a_plan_being_made_or_waiting_to_run_keeps_no_copy(api, sql, runtime, transaction, traces):
    survivor, contact = api.contact(), api.contact(first_name="Quillon")
    queued = submit(api, plan(api, survivor, contact))

    def erase():
        with transaction() as tx:
            erasure.erase_contact(tx, contact["id"])

    with transaction() as tx:
        plans.create_plan(tx, PlanRequest(**group(survivor, contact)))
        erasing = in_background(erase)
        wait_until_blocked(sql)
    erasing.result()

    assert run_task(runtime, queued["id"]) == "refused"
    assert traces() == []
    assert "Quillon" not in json.dumps(api.items("/merge-plans"))
