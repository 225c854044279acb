import pytest

from onefold import checks
from tests.support.merges import merge, path_of, plan, submit
from tests.support.subscribers import Subscriber, run_routing


@pytest.fixture
def filled(api, sql, runtime):
    """A little of everything that is audited, all of it sound."""
    Subscriber(api, "http://127.0.0.1:9/never-dialled")
    Subscriber(api)
    sql("CREATE TABLE views (visitor text); SELECT onefold.register_column('views', 'visitor', 'contact')")
    parent = api.organization(name="Parent")
    api.organization(name="Child", parent_id=parent["id"])
    a, b, c, d = (api.contact(emails=[f"{n}@example.com"], organizations=[{"id": parent["id"]}]) for n in "abcd")
    api.post(f"{path_of(a)}/notes", {"text": "Moves twice"})
    sql("INSERT INTO views VALUES (%s)", a["id"])
    merge(api, b, a)
    merge(api, c, b)
    submit(api, plan(api, c, d))
    run_routing(runtime)
    api.contact(first_name="Not routed yet")


ALIAS = "(SELECT min(id) FROM onefold.aliases)"
BREAKAGES = [
    (f"UPDATE onefold.notes SET contact_id = {ALIAS}", "points at a record that is gone"),
    (f"UPDATE onefold.memberships SET organization_id = {ALIAS}", "points at a record that is gone"),
    (f"UPDATE views SET visitor = {ALIAS}", "public.views.visitor points at an absorbed record"),
    (f"UPDATE onefold.contacts SET id = {ALIAS} WHERE first_name IS NOT NULL", "an absorbed record still exists"),
    (f"UPDATE onefold.aliases SET record_id = {ALIAS} WHERE id > {ALIAS}", "leads to another alias"),
    ("UPDATE onefold.organizations SET parent_id = id WHERE name = 'Parent'", "loop"),
    ("UPDATE onefold.merge_plans SET merge_id = 'merge_none' WHERE status = 'executing'", "stuck executing"),
    ("UPDATE onefold.merges SET created_at = now() - interval '1 hour' WHERE status = 'queued'", "stuck executing"),
    (f"DELETE FROM onefold.aliases WHERE id = {ALIAS}", "lacks its executed plan or an alias"),
    ("UPDATE onefold.merge_plans SET status = 'approved' WHERE status = 'executed'", "lacks its executed plan"),
    ("DELETE FROM onefold.audit WHERE action = 'merge.succeeded'", "lacks its audit entry"),
    ("DELETE FROM onefold.events WHERE type = 'contact.merged'", "lacks an event"),
    ("DELETE FROM onefold.events WHERE type = 'contact.deleted'", "lacks an event"),
    ("DELETE FROM onefold.deliveries WHERE place = 1", "routed event lacks a delivery"),
    ("DELETE FROM onefold.outbox", "routed event lacks a delivery"),
    ("UPDATE onefold.lines SET due_at = NULL", "nothing scheduled"),
    ("UPDATE onefold.lines SET cursor = last_place WHERE NOT pushed", "nothing scheduled"),
    ("UPDATE onefold.subscriptions SET cut_off_place = 1", "nothing scheduled"),
    (
        "UPDATE onefold.leases SET sent_through = (SELECT json_object_agg(key, 1) FROM onefold.subscriptions)",
        "nothing scheduled",
    ),
    ("CREATE TABLE onefold.reminders (contact_id text)", "merges do not handle it"),
    ("ALTER TABLE views RENAME visitor TO guest", "cannot be read or followed"),
]


@pytest.mark.usefixtures("filled")
@pytest.mark.parametrize(("breakage", "words"), BREAKAGES)
def test_each_broken_invariant_is_named_and_no_other(sql, runtime, breakage, words):
    assert checks.run(runtime) == []
    sql(f"SET session_replication_role = replica; {breakage}")
    (finding,) = checks.run(runtime)
    assert words in finding.name
    assert finding.count >= len(finding.examples) >= 1


@pytest.mark.usefixtures("filled")
def test_events_that_retention_may_have_removed_are_not_missed(sql, runtime, clock):
    sql("DELETE FROM onefold.events; DELETE FROM onefold.deliveries")
    clock.advance(days=30)
    assert [finding.name for finding in checks.run(runtime)] == ["a plan is stuck executing"]


def test_every_table_of_ours_with_a_foreign_key_to_a_record_is_one_that_merges_and_deletions_know(sql):
    assert sql("SELECT table_id FROM onefold.record_references") == []
