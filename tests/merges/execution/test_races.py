"""Merges against other transactions, on real threads and connections."""

from contextlib import contextmanager
from functools import partial

import psycopg
import pytest

from onefold import sources
from onefold.duplicates import exclusions
from onefold.errors import Conflict
from onefold.merges.execution import attempts
from onefold.merges.execution.steps import run_steps
from onefold.merges.workflow import reconciler, tasks
from onefold.records import attachments, deletion, locks, writes
from onefold.records.kinds import CONTACT, ORGANIZATION
from onefold.runtime import Deadline
from tests.support.kinds import for_either_kind
from tests.support.merges import member, path_of, pipelined_transaction, plan, read, run_task, steps, submit
from tests.support.pauses import Pause
from tests.support.races import at_once, in_background, wait_until, wait_until_blocked


@pytest.fixture
def paused_merge(sql, runtime):
    """Runs a merge as far as its aliases, with every lock taken, and lets it commit when the block ends."""
    pause = Pause(sql, runtime, "recording")

    @contextmanager
    def paused(merge_id):
        with pause.during(merge_id) as running:
            yield
        assert running.result() == "succeeded"

    return paused


@pytest.fixture
def during_merge(api, sql, paused_merge):
    """Makes a write wait on a merge of the records, and returns its future."""

    def race(records, write):
        with paused_merge(submit(api, plan(api, *records))["id"]):
            writing = in_background(write)
            wait_until_blocked(sql, 2)
        return writing

    return race


@pytest.fixture
def write(transaction):
    def committed(function, *arguments):
        with transaction() as tx:
            return function(tx, *arguments)

    return lambda *arguments: partial(committed, *arguments)


def add_note(tx, id):
    owner = sources.find(tx, "contact").owner(tx, id, lock=True)
    attachments.add(tx, owner, attachments.NOTE, attachments.NoteFields(text="Just in time"))


def failure_code(api, merge_id):
    return api.get(f"/merges/{merge_id}")["failure"]["code"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("shape", ["ab cb", "ab ba", "ab bc"])
@for_either_kind
def test_of_overlapping_merges_the_second_waits_and_then_fails(api, records, sql, runtime, paused_merge, shape, order):
    named = {name: records.new(first_name=name) for name in "abc"}
    for record in named.values():
        records.add_related(record)
    groups = shape.split()[::order]
    first, second = (submit(api, plan(api, *(named[name] for name in names)))["id"] for names in groups)
    with paused_merge(first):
        waiting = in_background(run_task, runtime, second)
        wait_until_blocked(sql, 2)

    assert waiting.result() == "refused"
    assert failure_code(api, second) == ("participant_missing" if groups[0][1] in groups[1] else "stale")
    assert sorted(records.related_ids()) == sorted([*records.ids(), named[groups[0][0]]["id"]])
    assert len(records.ids()) == 2


@for_either_kind
def test_a_ring_of_merges_at_once_never_deadlocks_or_absorbs_a_record_twice(api, records, runtime):
    ring = [records.new(first_name=str(n)) for n in range(8)]
    for record in ring:
        records.add_related(record)
    ids = [submit(api, plan(api, ring[n], ring[n - 1], ring[n - 3]))["id"] for n in range(8)]
    results = at_once(*(partial(run_task, runtime, id) for id in ids))

    assert "succeeded" in results
    assert {each["failure"]["code"] for each in api.items("/merges", status="failed")} <= {
        "stale",
        "participant_missing",
    }
    remaining = records.ids()
    assert len(remaining) == 8 - 2 * results.count("succeeded")
    assert (len(records.related_ids()), set(records.related_ids())) == (8, set(remaining))


@pytest.mark.parametrize("held", [0, 1])
def test_participants_rows_are_locked_by_id_whatever_the_order_of_the_request(api, sql, runtime, transaction, held):
    ids = [api.contact()["id"] for _ in range(2)]
    id = submit(api, plan(api, *reversed(ids)))["id"]
    with transaction() as tx:
        locks.lock_ids(tx, CONTACT, [ids[held]], "UPDATE")
        merging = in_background(run_task, runtime, id)
        wait_until_blocked(sql)
        free = [row["id"] for row in sql("SELECT id FROM onefold.contacts FOR UPDATE SKIP LOCKED")]
    assert (free, merging.result()) == (ids[held + 1 :], "succeeded")


@pytest.mark.parametrize("held", [0, 1, 2])
@for_either_kind
def test_each_participants_advisory_lock_is_taken_by_id_before_any_row_lock(
    api, records, sql, runtime, transaction, held
):
    group = [records.new() for _ in range(3)]
    id = submit(api, plan(api, *reversed(group)))["id"]
    with transaction() as tx:
        stored_ids = sources.find(tx, records.kind).stored_ids([group[held]["id"]])
        tx.run(f"SELECT pg_advisory_xact_lock({locks.MERGING_KEY}) FROM unnest(%(ids)s::text[]) id", ids=stored_ids)
        merging = in_background(run_task, runtime, id)
        wait_until_blocked(sql)
        taken = sql("""SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted
                       AND pid IN (SELECT pid FROM pg_locks WHERE NOT granted)""")
        free = sql(f"SELECT id FROM {records.table} FOR UPDATE SKIP LOCKED")
    assert (len(taken), len(free), merging.result()) == (held, 3, "succeeded")


def test_a_merge_of_members_waits_for_a_change_of_hierarchy_before_it_locks_them(api, sql, runtime, transaction):
    firm = api.organization()
    id = submit(api, plan(api, api.contact(), member(api, (firm, "Buyer"))))["id"]
    with transaction() as tx:
        locks.lock_hierarchy(tx)
        merging = in_background(run_task, runtime, id)
        wait_until(lambda: merging.done() or sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert not merging.done()
        deletion.delete(tx, ORGANIZATION, firm["id"])
    assert (merging.result(), failure_code(api, id)) == ("refused", "stale")


def test_a_merge_of_members_does_not_wait_for_others_who_link_to_organizations(api, runtime, transaction):
    id = submit(api, plan(api, api.contact(), member(api, (api.organization(), "Buyer"))))["id"]
    with transaction() as tx:
        locks.lock_hierarchy_shared(tx)
        assert run_task(runtime, id) == "succeeded"


@pytest.mark.parametrize("ended", ["succeeded", "failed"])
@for_either_kind
def test_an_executor_that_comes_late_does_not_claim_a_finished_attempt(api, runtime, pair, everything, ended):
    made = plan(api, *pair)
    id = submit(api, made)["id"]
    (run_task if ended == "succeeded" else tasks.fail)(runtime, id)
    before = everything()
    with pipelined_transaction(runtime) as tx:
        assert run_steps(tx, id, Deadline(60)) is None
    assert (api.get(f"/merges/{id}")["status"], everything()) == (ended, before)


@for_either_kind
def test_not_a_duplicate_during_the_merge_of_that_pair_is_refused(api, records, sql, pair, during_merge, write):
    refusal = during_merge(
        pair, write(exclusions.mark_distinct, [each["id"] for each in pair], records.kind)
    ).exception()
    assert (refusal.code, sql("SELECT id FROM onefold.not_duplicates")) == ("merged", [])


@for_either_kind
def test_not_a_duplicate_during_a_merge_with_a_third_record_binds_the_survivor(records, pair, during_merge, write):
    third = records.new()
    (said,) = during_merge(pair, write(exclusions.mark_distinct, [pair[1]["id"], third["id"]], records.kind)).result()
    assert said.record_ids == [pair[0]["id"], third["id"]]


def test_a_note_during_a_merge_lands_on_the_survivor(api, pair, during_merge, write):
    during_merge(pair, write(add_note, pair[1]["id"])).result()
    assert [(each["record_id"], each["text"]) for each in api.items(f"{path_of(pair[0])}/notes")] == [
        (pair[0]["id"], "Just in time")
    ]


def test_an_edit_of_the_survivor_during_a_merge_builds_on_the_result(api, pair, during_merge, write):
    during_merge(pair, write(writes.edit, CONTACT, [writes.Edit(pair[0]["id"], {"last_name": "King"})])).result()
    assert read(api, pair[0]).items() >= {"last_name": "King", "job_title": "Analyst", "version": 3}.items()


@pytest.mark.parametrize("action", ["edit", "delete"])
def test_an_edit_or_deletion_of_the_absorbed_record_during_a_merge_is_refused(api, pair, during_merge, write, action):
    id = pair[1]["id"]
    edit = write(writes.edit, CONTACT, [writes.Edit(id, {"emails": []}, 1)])
    refusal = during_merge(pair, edit if action == "edit" else write(deletion.delete, CONTACT, id)).exception()
    assert isinstance(refusal, Conflict)
    assert (refusal.extra["merged_into"], len(read(api, id)["emails"])) == (pair[0]["id"], 2)


def test_a_new_member_during_a_merge_of_organizations_joins_the_survivor(api, during_merge, write):
    survivor, other = api.organization(name="A"), api.organization(name="B")
    fields = CONTACT.validate({"organizations": [{"id": other["id"]}]})
    (member,) = during_merge([survivor, other], write(writes.create, CONTACT, [fields])).result()
    assert read(api, member)["organizations"] == [{"id": survivor["id"], "role": None}]


@pytest.mark.parametrize("registered", [False, True])
@for_either_kind
def test_an_insert_in_a_users_table_during_a_merge_is_refused_or_follows(
    records, sql, database_url, pair, during_merge, registered
):
    foreign_key = f"REFERENCES {records.table} ON DELETE CASCADE"
    sql(f"CREATE TABLE deals (who {records.key_type} {'' if registered else foreign_key})")
    if registered:
        sql("SELECT onefold.register_column('deals', 'who', %s)", records.kind)

    def insert():
        with psycopg.connect(database_url) as connection:
            connection.execute("INSERT INTO deals VALUES (%s)", [pair[1]["id"]])

    error = during_merge(pair, insert).exception()
    assert error is None if registered else isinstance(error, psycopg.errors.ForeignKeyViolation)
    assert sql("SELECT who::text FROM deals") == [{"who": pair[0]["id"]}] * registered


@for_either_kind
def test_a_column_registered_during_a_merge_is_brought_to_the_survivor(records, sql, pair, during_merge, database_url):
    sql(f"CREATE TABLE deals (who {records.key_type})")
    sql("INSERT INTO deals VALUES (%s)", pair[1]["id"])

    def register():
        with psycopg.connect(database_url) as connection:
            connection.execute("SELECT onefold.register_column('deals', 'who', %s)", [records.kind])

    during_merge(pair, register).result()
    assert sql("SELECT who::text FROM deals") == [{"who": pair[0]["id"]}]


@pytest.mark.parametrize(
    ("records", "table"),
    [("contacts", "onefold.notes"), ("contacts", "deals"), ("adopted", "deals")],
    indirect=["records"],
)
def test_an_insert_that_is_under_way_makes_the_merge_wait_and_then_stale(
    api, records, sql, runtime, pair, transaction, table
):
    sql(f"CREATE TABLE deals (contact_id {records.key_type} REFERENCES {records.table} ON DELETE CASCADE)")
    id = submit(api, plan(api, *pair))["id"]
    with transaction() as tx:
        if table == "deals":
            tx.run("INSERT INTO deals VALUES (%(id)s)", id=pair[1]["id"])
        else:
            add_note(tx, pair[1]["id"])
        merging = in_background(run_task, runtime, id)
        wait_until_blocked(sql)

    assert (merging.result(), failure_code(api, id)) == ("refused", "stale")
    assert sql(f"SELECT contact_id::text FROM {table}") == [{"contact_id": pair[1]["id"]}]


@for_either_kind
def test_a_double_submit_makes_one_attempt_and_a_double_task_one_merge(api, records, sql, runtime, pair, write):
    made = plan(api, *pair)
    submitted = at_once(*[write(attempts.submit, made["id"], made["fingerprint"])] * 6)
    (id,) = {each.id for each in submitted}
    assert (list(runtime.workflows.statuses), len(api.items("/merges"))) == ([id], 1)

    results = at_once(*[partial(run_task, runtime, id)] * 4)
    assert "succeeded" in results
    assert all(result == "succeeded" or isinstance(result, tasks.TransientError) for result in results)
    assert len(sql("SELECT * FROM onefold.events WHERE type = %s", f"{records.kind}.merged")) == 1


def test_two_merges_of_organizations_cannot_together_make_a_loop(api, sql, runtime, paused_merge):
    a, c = api.organization(name="A"), api.organization(name="C")
    b, d = (api.organization(parent_id=api.organization(name="Between", parent_id=top["id"])["id"]) for top in (a, c))
    # C goes below A, and A below C. Neither merge touches a participant of the other.
    first, second = submit(api, plan(api, c, b))["id"], submit(api, plan(api, a, d))["id"]
    with paused_merge(first):
        waiting = in_background(run_task, runtime, second)
        wait_until_blocked(sql, 2)

    assert (waiting.result(), failure_code(api, second)) == ("refused", "blocked")
    assert read(api, a)["parent_id"] is None


def test_an_edit_cannot_make_a_loop_together_with_a_merge(api, during_merge, write):
    top, loose = api.organization(name="Top"), api.organization(name="Loose")
    child = api.organization(name="Child", parent_id=top["id"])
    editing = during_merge(
        [loose, child], write(writes.edit, ORGANIZATION, [writes.Edit(top["id"], {"parent_id": loose["id"]})])
    )
    assert editing.exception().code == "hierarchy_loop"


@for_either_kind
def test_others_see_a_live_merge_as_queued_and_the_reconciler_neither_fails_nor_waits_for_it(
    api, runtime, clock, pair, paused_merge
):
    id = submit(api, plan(api, *pair))["id"]
    with paused_merge(id):
        runtime.workflows.statuses[id] = "ended"
        clock.advance(hours=1)
        reconciler.sweep(runtime)
        live = api.get(f"/merges/{id}")
        assert (live["status"], steps(live)) == ("queued", ["running", "queued", "queued", "queued"])
    assert api.get(f"/merges/{id}")["status"] == "succeeded"


@for_either_kind
def test_the_failure_task_waits_for_a_live_merge_and_leaves_its_success_alone(api, sql, runtime, pair, paused_merge):
    id = submit(api, plan(api, *pair))["id"]
    with paused_merge(id):
        failing = in_background(tasks.fail, runtime, id)
        wait_until_blocked(sql, 2)
    failing.result()
    assert api.get(f"/merges/{id}")["status"] == "succeeded"


@for_either_kind
def test_a_lock_held_past_five_seconds_fails_the_merge_and_the_plan_can_be_executed_again(
    api, records, runtime, pair, transaction, everything
):
    made = plan(api, *pair)
    id, before = submit(api, made)["id"], everything()
    with transaction() as tx:
        tx.run(f"SELECT FROM {records.table} FOR KEY SHARE")
        assert run_task(runtime, id) == "refused"

    assert (failure_code(api, id), steps(api.get(f"/merges/{id}"))[0]) == ("lock_timeout", "failed")
    assert everything() == before
    assert run_task(runtime, submit(api, made)["id"]) == "succeeded"
