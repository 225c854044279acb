"""An import's life: upload, preview, run, crash, cancellation and expiry."""

import pytest
from moto import mock_aws

from onefold.aws.files import BucketFiles
from onefold.aws_clients import client
from onefold.edges import Topic
from onefold.imports import models
from onefold.imports.jobs import service, storage, turn, worker
from onefold.imports.jobs.worker import sweep
from onefold.jobs import RETRY_AFTER
from onefold.runtime import Deadline, Tx
from tests.imports.support import counts, people
from tests.support.events import events
from tests.support.merges import plan, run_task, submit
from tests.support.races import at_once, in_background, wait_until_blocked

FIRST_BATCH = 8  # The first piece is split evenly, into batches of at most 10 rows.


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(turn, "BATCH_ROWS", 10)
    monkeypatch.setattr(storage, "PIECE_BYTES", 1500)
    for module in models, service, storage:
        monkeypatch.setattr(module, "PART_BYTES", 1000)


def started(importer, content, **options):
    path = importer.upload(content, **options)
    importer.api.post(f"{path}/run")
    return path


def one_step(runtime):
    """An invocation with no time to spare reads the file, or imports one batch."""
    return worker.work(runtime, Deadline(0))


def assert_each_row_once(importer, sql, count):
    assert sorted(int(each["external_ids"][0]["id"]) for each in importer.contacts()) == list(range(1, count + 1))
    assert (len(importer.organizations()), len(events(sql))) == (3, count + 3)


def test_on_aws_the_file_goes_through_s3_and_the_work_spans_invocations(importer, runtime, sql):
    with mock_aws():
        s3 = client("s3")
        s3.create_bucket(Bucket="uploads")
        runtime.files = BucketFiles("uploads")
        path = started(importer, people(60))
        assert s3.list_objects_v2(Bucket="uploads")["KeyCount"] == 3

        progress = []
        while one_step(runtime):
            progress.append(importer.api.get(path)["progress"])

        assert len(set(progress)) > 6
        assert progress == sorted(progress)
        assert importer.api.get(path)["counts"] == counts(created=60)
        assert s3.list_objects_v2(Bucket="uploads")["KeyCount"] == 0
    assert_each_row_once(importer, sql, 60)


def test_a_batch_that_fails_in_the_database_leaves_nothing_and_is_tried_again(importer, runtime, clock, sql):
    sql("ALTER TABLE onefold.contacts ADD CONSTRAINT broken CHECK (last_name <> 'Lee15')")
    path = started(importer, people(30))

    assert worker.work(runtime, Deadline(60)) == clock.now + RETRY_AFTER
    assert importer.api.get(path)["counts"] == counts(created=FIRST_BATCH)
    assert len(importer.contacts()) == FIRST_BATCH

    sql("ALTER TABLE onefold.contacts DROP CONSTRAINT broken")
    clock.advance(seconds=10)
    runtime.nudges.sent.clear()
    sweep(runtime)
    assert runtime.nudges.sent == [Topic.IMPORT]
    assert worker.work(runtime, Deadline(60)) is None
    assert_each_row_once(importer, sql, 30)


def test_an_import_that_keeps_crashing_fails_and_can_be_run_again(importer, runtime, clock, sql):
    sql("ALTER TABLE onefold.contacts ADD CONSTRAINT broken CHECK (last_name <> 'Lee15')")
    path = started(importer, people(30))
    while worker.work(runtime, Deadline(60)):
        clock.advance(seconds=10)
    assert "internal error" in importer.api.get(path)["failure"]

    sql("ALTER TABLE onefold.contacts DROP CONSTRAINT broken")
    assert importer.finish(path)["counts"] == counts(unchanged=FIRST_BATCH, created=30 - FIRST_BATCH)


def test_an_import_that_waits_for_a_merge_lands_on_the_survivor(importer, api, runtime, transaction, sql):
    importer.run("ID,Name\n1,Ann Lee\n2,Ann Lee\n")
    ann, twin = importer.contacts()
    merging = submit(api, plan(api, ann, twin))["id"]
    path = started(importer, "ID,Name,City\n2,Ann Lee,Oslo\n")
    with transaction() as tx:
        tx.run("LOCK onefold.aliases IN SHARE MODE")  # The merge stops here, holding both records.
        merged = in_background(run_task, runtime, merging)
        wait_until_blocked(sql)
        imported = in_background(worker.work, runtime, Deadline(60))
        wait_until_blocked(sql, 2)
    merged.result(), imported.result()

    assert api.get(path)["counts"] == counts(updated=1)
    assert [(each["id"], each["address"]["city"]) for each in importer.contacts()] == [(ann["id"], "Oslo")]


def test_workers_that_overtake_each_other_double_nothing(importer, runtime, sql, monkeypatch):
    monkeypatch.setattr(Tx, "try_lock", lambda *_: True)  # As if each had lost its claim without noticing.
    for module in worker, turn:
        monkeypatch.setattr(module, "RETRY_AFTER", RETRY_AFTER * 0)
    path = started(importer, people(80))
    one_step(runtime)
    at_once(*[lambda: worker.work(runtime, Deadline(60))] * 3)
    assert importer.api.get(path)["counts"] == counts(created=80)
    assert_each_row_once(importer, sql, 80)


def test_two_imports_of_one_file_at_once_make_each_record_once(importer, runtime, sql):
    paths = [started(importer, people(80)) for _ in range(2)]
    at_once(*[lambda: worker.work(runtime, Deadline(60))] * 2)
    assert sum(importer.api.get(path)["counts"]["created"] for path in paths) == 80
    assert_each_row_once(importer, sql, 80)


def test_a_small_import_does_not_wait_for_a_large_one(importer, runtime, clock):
    large, small = started(importer, people(80)), started(importer, "Name\nBo\n")
    for _ in range(4):
        clock.advance(seconds=1)
        one_step(runtime)
    assert [importer.api.get(path)["status"] for path in (large, small)] == ["running", "succeeded"]


def test_a_turn_ends_when_its_time_is_up_and_another_import_waits(importer, runtime, clock, monkeypatch):
    monkeypatch.setattr(turn, "TURN_SECONDS", 0)
    started(importer, people(80))
    one_step(runtime)
    clock.advance(seconds=1)
    started(importer, "Name\nBo\n")
    runtime.clock = lambda: clock.advance(seconds=0.001) or clock.now
    worker.work(runtime, Deadline(60))
    assert importer.contacts()[-1]["first_name"] != "Bo"
    assert len(importer.contacts()) == 81


def test_cancelling_keeps_the_rows_done(importer, runtime, api):
    path = started(importer, people(30))
    one_step(runtime)
    one_step(runtime)
    api.delete(path, expect=409)

    assert api.post(f"{path}/cancel")["status"] == "cancelled"

    assert (one_step(runtime), len(importer.contacts())) == (None, FIRST_BATCH)
    assert [entry["action"] for entry in api.items("/audit", subject_id=path.split("/")[-1])] == [
        "import.cancelled",
        "import.started",
    ]


def test_deleting_a_cancelled_import_under_its_worker_is_no_fault(importer, runtime, api, monkeypatch, caplog):
    path = started(importer, people(80))
    one_step(runtime)
    get = runtime.files.get

    def delete_before_the_second_piece(name):
        if name.endswith("/1"):
            api.post(f"{path}/cancel")
            api.delete(path)
        return get(name)

    monkeypatch.setattr(runtime.files, "get", delete_before_the_second_piece)
    assert worker.work(runtime, Deadline(60)) is None
    assert FIRST_BATCH <= len(importer.contacts()) < 80
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_preview_shows_the_mapping_which_can_be_corrected_before_the_run(importer, api, sql):
    path = importer.upload("Wer;Born;Tel\nAino Aho;03/09/1984;22 12 34 56\n")
    api.patch("/workspace", {"default_country": "NO"})
    audited = sql("SELECT * FROM onefold.audit")

    asked = importer.finish(path, "preview")
    assert "--date-order" in asked["failure"]
    assert [column["field"] for column in asked["layout"]["columns"]] == ["custom", "birth_date", "phones"]

    api.patch(path, {"options": {"date_order": "day-first", "mapping": {"Wer": "full_name"}}})
    previewed = importer.finish(path, "preview")
    expected = {"first_name": "Aino", "last_name": "Aho", "birth_date": "1984-09-03", "phones": ["+4722123456"]}
    assert (previewed["status"], previewed["samples"]) == ("previewed", [{"line": 2} | expected])
    assert (importer.contacts(), sql("SELECT * FROM onefold.audit")) == ([], audited)

    done = importer.finish(path)
    assert importer.contacts()[0].items() >= expected.items()
    assert api.post(f"{path}/run") == done
    api.post(f"{path}/preview", expect=409)


def test_records_are_audited_in_the_name_of_whoever_ran_the_import(importer, api):
    importer.run("Name\nAnn\n")
    actors = {entry["action"]: entry["actor"] for entry in api.items("/audit")}
    assert actors["contact.created"] == actors["import.succeeded"] == api.items("/keys")[0]["id"]


def test_problems_are_listed_by_line_and_rejects_stay_text_in_a_spreadsheet(importer, api):
    path = importer.upload("Name,Email,Note\nAnn,nope,\n" + ",,=1+1\n" * 25)
    assert importer.finish(path)["counts"] == counts(created=1, rejected=25, warnings=1)
    assert [each["line"] for each in api.items(f"{path}/rejects", limit=10)] == list(range(3, 28))
    assert "'nope' is not an email address" in api.items(f"{path}/warnings")[0]["reason"]
    lines = importer.pages(f"{path}/rejects-file", limit=10).splitlines()
    assert lines[:2] == [
        "Rejected line,Rejected because,Name,Email,Note",
        '3,"The row has no name, email or phone.",,,\'=1+1',
    ]
    assert len(lines) == 26


def test_a_file_that_yields_nothing_is_a_failure(importer):
    assert (
        importer.attempt("Name,Note\n,a b\n,c\n")["failure"]
        == "Every row was rejected. Line 2: The row has no name, email or phone."
    )


def test_a_fault_at_the_end_of_a_file_leaves_nothing_half_done(importer):
    assert "quote on line 52" in importer.attempt(people(50) + '51,"Ann\n')["failure"]
    assert importer.contacts() == []


def test_a_file_too_slow_to_read_in_one_invocation_is_refused(importer, monkeypatch):
    monkeypatch.setattr(turn, "MAX_READING_SECONDS", -1)
    assert "10 minutes" in importer.attempt(people(1))["failure"]


def test_an_upload_is_checked_before_any_work(api):
    assert "over the limit of 1 GB" in api.post("/imports", {"filename": "a", "size": 2**30 + 1}, expect=413)["detail"]
    assert "empty" in api.post("/imports", {"filename": "a", "size": 0}, expect=422)["detail"]
    for options in {"encoding": "hex"}, {"country": "Atlantis"}:
        api.post("/imports", {"filename": "a", "size": 1, "options": options}, expect=422)
    path = f"/imports/{api.post('/imports', {'filename': 'a', 'size': 1001})['id']}"
    for number, content in (1, b"short"), (3, b"x"), ("x", b"x"):
        api.put(f"{path}/parts/{number}", content, expect=422)
    api.put(f"{path}/parts/2", b"x")
    assert api.post(f"{path}/run", expect=409)["code"] == "upload_incomplete"


def test_an_import_is_its_workspaces_alone(importer, stranger):
    path = importer.upload("Name\nAnn\n")
    for ending in "", "/rejects", "/rejects-file", "/warnings":
        stranger.get(path + ending, expect=404)
    stranger.put(f"{path}/parts/1", b"Name\nEve\n", expect=404)
    stranger.post(f"{path}/run", expect=404)
    stranger.delete(path, expect=404)
    assert stranger.items("/imports") == []


def test_after_a_week_nothing_of_the_file_is_kept(importer, runtime, api, clock, sql):
    path = importer.upload("Name,Note\nAnn,\n,secret\n,x y\nBo,\n")
    importer.finish(path, "preview")
    clock.advance(days=7)

    sweep(runtime)

    assert (api.get(path)["samples"], api.items(f"{path}/rejects")) == ([], [])
    assert sql("SELECT name FROM onefold.files") == []
    assert api.post(f"{path}/run", expect=409)["code"] == "expired"
