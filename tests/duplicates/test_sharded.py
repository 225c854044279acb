"""Scans of more records than one step takes."""

import json
import random
import struct

import pytest

from bench import duplicate_sets
from onefold.duplicates import erasure, long_scans, worker
from onefold.duplicates.engine import candidates, learning
from onefold.duplicates.engine import scan as engine
from onefold.duplicates.engine.sketches import sketch
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.saved_model import hash_of
from onefold.duplicates.sharded import judging, stages, step
from onefold.runtime import Deadline
from tests.support.races import at_once
from tests.support.tables import adopt

COLUMNS = {
    "contact": (
        "First Name",
        "Last Name",
        "Email",
        "Phone",
        "Birth Date",
        "Job Title",
        "Street",
        "City",
        "Postal Code",
    ),
    "organization": ("Name", "Domain", "Phone", "Street", "City", "Postal Code"),
}
SETS = (duplicate_sets.people, duplicate_sets.families, duplicate_sets.organizations)


@pytest.fixture
def shard(monkeypatch):
    """From now on, scans are sharded by so many records."""

    def by(records):
        monkeypatch.setattr(long_scans, "QUICK_RECORDS", records)
        monkeypatch.setattr(worker, "ONE_STEP_RECORDS", records)
        monkeypatch.setattr(step, "SHARD_RECORDS", records)

    return by


@pytest.fixture
def take_steps(runtime, sql):
    """Works one step at a time, until a scan is about to take a step of this stage."""

    def until(stage):
        number = [each.run.__name__ for each in stages.STAGES].index(stage)
        while not sql("SELECT 1 FROM onefold.long_scans WHERE state ->> 'stage' = %s", str(number)):
            assert worker.work(runtime, Deadline(0))

    return until


def stored(sql):
    """All that a scan stores, but for ids."""
    return [
        sql("SELECT record_ids, score, reasons FROM onefold.duplicate_groups ORDER BY 1"),
        sql("""SELECT record_ids, positions, p.score, joins_at, p.reasons FROM onefold.duplicate_parts p
               JOIN onefold.duplicate_groups g ON g.id = group_id ORDER BY 1, 2"""),
        sql("SELECT model::jsonb -> 'rates' AS rates FROM onefold.duplicate_models"),
        sql("SELECT holders, count(*) FROM onefold.common_values GROUP BY 1 ORDER BY 1"),
    ]


def left_over(sql):
    tables = "long_scans", "scan_numbers", "scan_scratch", "scan_erasures"
    return [table for table in tables if sql(f"SELECT 1 FROM onefold.{table} LIMIT 1")]


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_the_groups_are_those_of_a_scan_in_one_step(api, sql, scan, shard, monkeypatch, seed):
    chance, make = random.Random(seed), SETS[seed % 3]
    kind = "organization" if make is duplicate_sets.organizations else "contact"
    rows = make(300, repeated=chance.choice([0.3, 0.7]), seed=seed)
    rows += [rows[0]] * 70 * (seed % 2)
    chance.shuffle(rows)
    names = [name.lower().replace(" ", "_") for name in COLUMNS[kind]]
    sql(f"CREATE TABLE customer (id serial PRIMARY KEY, shop int, brand int, tax text, {' text, '.join(names)} text)")
    blank = chance.choice([None, "Phone", "Birth Date", "Street"])
    values = [
        {name: None if column == blank else row[column] for name, column in zip(names, COLUMNS[kind], strict=True)}
        | {"id": id, "shop": int(chance.random() < 0.1), "brand": chance.choice([1, 1, 1, 2, None])}
        | {"tax": chance.choice([None, None, row["entity"], row["entity"], "12345"])}
        for id, row in enumerate(rows)
    ]
    sql("INSERT INTO customer SELECT * FROM json_populate_recordset(NULL::customer, %s)", json.dumps(values))
    adopt(api, "customer", matched_as=kind, within="shop" if seed > 3 else "none")
    if seed > 2:
        api.put("/matching-rules", {"customer": {"must_agree": ["brand"], "identifiers": ["tax"]}})
    monkeypatch.setattr(learning, "SAMPLE", 300)
    monkeypatch.setattr(candidates, "WINDOW_BUDGET", 0)
    monkeypatch.setattr(candidates, "MAX_BLOCK", 100)
    api.post("/not-duplicates", {"kind": "customer", "record_ids": scan("customer")[0]["record_ids"][:2]})
    assert len(scan("customer")) > 20
    in_one_step = stored(sql)

    shard(chance.randrange(90, 150))
    scan("customer")
    assert stored(sql) == in_one_step
    assert left_over(sql) == []


PEOPLE = [("Ingrid", "Halvorsen"), ("Tomas", "Eriksen"), ("Liv", "Ravn")]


@pytest.fixture
def three_pairs(copies, shard):
    """No two copies are in one shard."""
    shard(3)
    return [list(pair) for pair in zip(*([copies(1, *name)[0] for name in PEOPLE] for _ in range(2)), strict=True)]


def members(api):
    return sorted(sorted(group["record_ids"]) for group in api.items("/duplicates"))


def finish(runtime):
    while worker.work(runtime, Deadline(900)):
        pass


def test_long_scans_take_turns_and_a_quick_one_passes_them(api, stranger, runtime, sql, three_pairs, monkeypatch):
    def due():
        with runtime.transaction() as tx:
            return [job.id for job in worker.Scans().unfinished(tx)]

    monkeypatch.setattr(long_scans, "AT_ONCE", 1)
    stranger.post("/contacts/batch", {"data": [{"last_name": "Berg"}] * 4})
    first, second = (each.post("/duplicate-scans")["id"] for each in (api, stranger))
    for _ in range(2):
        worker.work(runtime, Deadline(0))
    api.post("/duplicate-scans")  # It waits for the workspace's running scan.
    for turn in first, second, first:
        assert due() == [turn]
        worker.work(runtime, Deadline(0))
    quick = stranger.post("/duplicate-scans", {"kind": "organization"})["id"]
    assert due() == [quick, second]
    at_once(*[lambda: finish(runtime)] * 3)
    assert (members(api), left_over(sql)) == (three_pairs, [])
    assert {scan["status"] for scan in api.items("/duplicate-scans")} == {"succeeded"}


def test_what_is_written_meanwhile_is_left_to_a_scan_of_the_changes(
    api, runtime, scan, copies, three_pairs, take_steps
):
    old = {group["record_ids"][0]: group["id"] for group in scan()}
    api.patch(f"/contacts/{three_pairs[2][1]}", {"first_name": "Anna", "last_name": "Berg", "emails": []})
    started = api.post("/duplicate-scans")
    take_steps("find_sure_pairs")
    assert 0 < api.get(f"/duplicate-scans/{started['id']}")["progress"] < 1
    api.post(f"/contacts/{three_pairs[1][0]}/erase")
    new = copies(1)
    finish(runtime)
    assert [group["id"] for group in api.items("/duplicates")] == [old[three_pairs[0][0]]]
    scan(changes_only=True)
    assert (members(api), api.items("/duplicate-scans")[0]["changes_only"]) == ([three_pairs[0] + new], True)


def traces_in_scratch(sql, scan_id):
    """Which names of pieces hold the first letters of Halvorsen, or the digest of that name or of Ingrid."""
    table = Table(CONTACTS, [Subject("", *PEOPLE[0])], fields=["first_name", "last_name"])
    traces = [hash_of(scan_id, "first_name", "ingrid"), hash_of(scan_id, "last_name", "halvorsen")]
    traces += sketch(table).order[0].tolist()
    pieces = sql("SELECT name, content FROM onefold.scan_scratch")
    return {each["name"] for each in pieces if any(struct.pack("<q", trace) in each["content"] for trace in traces)}


@pytest.mark.parametrize(
    ("stage", "pieces"),
    [
        ("count", {"sketches", "holdings", "keys", "fragments"}),
        ("pair_within_blocks", {"block records", "blocks", "keys", "fragments", "counts 0"}),
        ("group", {"keys", "fragments", "counts 0", "counts 1"}),
    ],
)
def test_erased_records_leave_the_scratch_with_the_next_step(api, runtime, sql, three_pairs, take_steps, stage, pieces):
    id = api.post("/duplicate-scans")["id"]
    take_steps(stage)
    assert traces_in_scratch(sql, id) == pieces
    for erased in three_pairs[0]:
        api.post(f"/contacts/{erased}/erase")
    worker.work(runtime, Deadline(0))
    assert traces_in_scratch(sql, id) == set()
    finish(runtime)
    assert (members(api), left_over(sql)) == (three_pairs[1:], [])


@pytest.mark.parametrize("is_late", [False, True])
def test_a_scan_keeps_nothing_of_a_record_erased_once_it_was_read(api, runtime, sql, copies, monkeypatch, is_late):
    """If the erasure commits after the scan's last look, the sweep has to do it."""
    api.put("/matching-rules", {"contact": {"identifiers": ["emails"]}})
    (erased, kept), find = copies(2), engine.find_duplicates

    def find_and_erase(*arguments):
        found = find(*arguments)
        api.post(f"/contacts/{erased}/erase")
        return found

    api.post("/duplicate-scans")
    with monkeypatch.context() as patched:
        patched.setattr(engine, "find_duplicates", find_and_erase)
        if is_late:
            patched.setattr(erasure, "erase_after_scans", lambda *_: None)
        finish(runtime)
    if is_late:
        worker.sweep(runtime)
    assert sql("SELECT record_id FROM onefold.scanned_records") == [{"record_id": kept}]
    assert (sql("SELECT id FROM onefold.duplicate_groups"), left_over(sql)) == ([], [])


@pytest.mark.parametrize("event", ["Postgres crashes", "the rules change"])
def test_a_scan_starts_over_if(api, runtime, sql, three_pairs, take_steps, event):
    for id, tenant in zip(three_pairs[0], "ab", strict=True):
        api.patch(f"/contacts/{id}", {"custom": {"Tenant": tenant}})
    api.post("/duplicate-scans")
    take_steps("replace_groups")
    if event == "Postgres crashes":
        sql("TRUNCATE onefold.long_scans, onefold.scan_numbers, onefold.scan_scratch")
    else:
        api.put("/matching-rules", {"contact": {"must_agree": ["custom.Tenant"]}})
        del three_pairs[0]
    finish(runtime)
    assert (members(api), left_over(sql)) == (three_pairs, [])


def test_a_step_that_fails_is_taken_again(api, runtime, three_pairs, take_steps, monkeypatch):
    api.post("/duplicate-scans")
    for stage in "count", "keep_best_pairs", "group", "delete_other_groups":
        take_steps(stage)
        with monkeypatch.context() as broken:
            broken.setattr(long_scans, "wait_for_turn", None)
            worker.work(runtime, Deadline(0))
    finish(runtime)
    assert (members(api), api.items("/duplicate-scans")[0]["status"]) == (three_pairs, "succeeded")


def test_a_scan_that_fails_keeps_nothing_and_leaves_the_old_groups(api, runtime, sql, scan, three_pairs, monkeypatch):
    old = scan()
    monkeypatch.setattr(judging, "MAX_CONNECTED", 1)
    api.post("/duplicate-scans")
    finish(runtime)
    assert "More than 1 contacts seem to be copies" in api.items("/duplicate-scans")[0]["failure"]
    assert (api.items("/duplicates"), left_over(sql)) == (old, [])


def test_records_with_nothing_in_common_make_no_group(api, scan, shard):
    shard(2)
    api.post("/organizations/batch", {"data": [{"name": name} for name in ("Acme", "Globex", "Initech")]})
    assert scan("organization") == []
