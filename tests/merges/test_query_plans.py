"""Work on a few records or merges reads few pages, even of large tables with misleading statistics."""

from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import psycopg
import pytest

from onefold import history, metrics
from onefold.audit import erasure as audit_log
from onefold.db import Database
from onefold.merges import erasure, retention
from onefold.merges.execution import attempts
from onefold.merges.group import Group
from onefold.merges.models import PlanRequest
from onefold.merges.planning import plans, previews
from onefold.merges.planning.planner import Planner
from onefold.records import aliases, links, locks, reads, store
from onefold.records.kinds import CONTACT, ORGANIZATION
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.sources.built_in import CONTACTS
from onefold.vault import Vault
from onefold.workspaces.service import create_workspace
from tests.support.api import Api
from tests.support.edges import Clock, RecordedAnnouncer, RecordedNudges, RecordedWorkflows
from tests.support.merges import execute, group, plan, run_task
from tests.support.pages import pages_read

TIMES_TO_PREPARE = 12  # psycopg prepares a statement after five uses, and Postgres may fix its plan after five more.

# The records sort before those that a test makes, and the merges after. So a list in its own order meets them first.
FILL = """
    SET session_replication_role = replica;
    CREATE TEMP TABLE n AS SELECT lpad(n::text, 26, '0') AS low, '7' || lpad(n::text, 25, '0') AS high,
        '{workspace}' AS w
    FROM generate_series({first}, {last}) n;
    INSERT INTO onefold.organizations
    SELECT 'org_' || low, w, 1, 'Firm', '{{}}', '{{}}', NULL, NULL, '{{}}', '[]', '{{}}', 'firm', now(), now() FROM n;
    INSERT INTO onefold.contacts SELECT 'contact_' || low, w, 1, 'Common', NULL, '{{}}', '{{}}', NULL, NULL, NULL,
        '{{}}', '[]', false, '{{}}', 'common', now(), now() FROM n;
    INSERT INTO onefold.memberships SELECT 'contact_' || low, 'org_' || low FROM n;
    INSERT INTO onefold.lookups SELECT md5(low)::uuid, 'contact_' || low FROM n;
    INSERT INTO onefold.aliases SELECT 'contact_' || high, w, 'contact_' || low, 'merge_' || high, now() FROM n;
    INSERT INTO onefold.audit (id, workspace_id, action, subject_id, actor, details, created_at)
    SELECT 'audit_' || low, w, 'merge.succeeded', 'contact_' || low, 'system', '{{}}', now() FROM n;
    INSERT INTO onefold.merge_plans SELECT 'plan_' || high, w, 'contact', 'executed', 'contact_' || low, '{{}}', '{{}}',
        '', '{{}}', '{{"participants": [], "result": {{}}, "moves": []}}', 0, 0, 0,
        'system', 'merge_' || high, NULL, false, now() FROM n;
    INSERT INTO onefold.merge_participants SELECT 'contact_' || low, 'plan_' || high FROM n;
    INSERT INTO onefold.merges SELECT 'merge_' || high, w, 'plan_' || high, 'succeeded', 'merge_' || high, 'draft',
        'system', '', NULL, '{{}}', now(), now() FROM n;
    INSERT INTO onefold.merge_jobs SELECT 'merge_' || high, now(), now() FROM n;
    DROP TABLE n
"""
ANALYZE_BEFORE_ANY_MERGE_HAS_ENDED = """
    UPDATE onefold.merge_jobs SET reported_at = NULL;
    UPDATE onefold.audit SET action = 'contact.created';
    ANALYZE;
    UPDATE onefold.merge_jobs SET reported_at = now()
"""
REOPEN_THE_LAST_ATTEMPT = """
    UPDATE onefold.merges SET status = 'queued', outcome = NULL, finished_at = NULL WHERE id LIKE 'merge_7%09000';
    UPDATE onefold.merge_jobs SET reported_at = NULL WHERE merge_id LIKE 'merge_7%09000'
"""


@pytest.fixture(scope="module", params=["never", "while the tables were small", "while the workspace was empty"])
def large(request, databases):
    """A large workspace, in a database that was last analyzed at the time that the parameter says."""
    url = databases.create()
    runtime = Runtime(
        Settings(database_url=url),
        Database(url),
        Vault(lambda: "a key for tests"),
        RecordedNudges(),
        RecordedWorkflows(),
        files=None,
        announcer=RecordedAnnouncer(),
        clock=Clock(),
    )
    with psycopg.connect(url, autocommit=True) as connection:
        if request.param != "never":
            # Postgres's own default, which makes it readier to read a whole table than the embedded server is.
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET random_page_cost = 4")
            rows = 300 if "workspace" in request.param else 3
            connection.execute(FILL.format(workspace="ws_other", first=1, last=rows))
            connection.execute(ANALYZE_BEFORE_ANY_MERGE_HAS_ENDED)
        workspace = create_workspace(runtime, "Large")
        connection.execute(FILL.format(workspace=workspace.id, first=1001, last=9000))
        connection.execute(REOPEN_THE_LAST_ATTEMPT)
        connection.execute("SELECT gin_clean_pending_list('onefold.contacts_search_idx')")
        connection.execute("SELECT gin_clean_pending_list('onefold.organizations_search_idx')")
        connection.execute("SELECT pg_stat_force_next_flush()")
    api = Api(runtime, workspace.key)
    parent = api.organization()["id"]
    firm = api.organization(parent_id=parent)["id"]
    contact = api.contact(first_name="Rare", emails=["rare@example.com"], organizations=[{"id": firm}])
    batch = api.post("/merge-batches", {"groups": [group(api.contact(), api.contact())]})
    merge = execute(api, plan(api, contact, api.contact()))
    yield SimpleNamespace(
        runtime=runtime,
        workspace_id=workspace.id,
        api=api,
        parent=parent,
        firm=firm,
        contact=contact["id"],
        batch=batch["id"],
        merge=merge["id"],
        plan=merge["plan_id"],
    )
    runtime.database.close()


def replace_email_and_membership(tx, large):
    before = reads.get(tx, CONTACT, large.contact)
    version = before["version"]
    fields = {"emails": ["rare@example.com", f"{version}@example.com"]}
    fields["organizations"] = [{"id": large.firm, "role": str(version)}]
    store.write_rows(tx, CONTACT, [store.update(tx, before, fields)])


def contacts(**query):
    return lambda tx, large: reads.list_records(tx, CONTACT, reads.ContactQuery(limit=5, **query))


def log(**query):
    return lambda tx, large: history.list_entries(tx, history.AuditQuery(limit=2, **query))


ACTIONS = {
    "get a record": lambda tx, large: reads.get(tx, CONTACT, large.contact),
    "load records": lambda tx, large: reads.load(tx, CONTACT, [large.contact, "contact_unknown"]),
    "lock records": lambda tx, large: locks.lock_ids(tx, CONTACT, [large.contact, "contact_unknown"], "UPDATE"),
    "lock for merging": lambda tx, large: tx.rows(locks.for_merging(CONTACT), ids=[large.contact, "contact_unknown"]),
    "follow aliases": lambda tx, large: locks.lock(tx, CONTACT, [f"contact_7{5000:025}"]),
    "list aliases": lambda tx, large: aliases.aliases_of(tx, large.contact),
    "find ancestors": lambda tx, large: links.is_below(tx, large.firm, [large.firm]),
    "edit": replace_email_and_membership,
    "list by email": contacts(email="rare@example.com"),
    "list by a rare word": contacts(q="rare"),
    "list by a common word": contacts(q="common"),
    "list by name": contacts(sort="name"),
    "list by last change": contacts(sort="-updated"),
    "list by the start of an id": contacts(q=f"contact_{5000:026}"[:-1]),
    "search the log by name": log(q="rare"),
    "search the log by person": log(actor="onefold"),
    "search the log by field": log(field="emails"),
    "search the log by date": log(until="2001-01-01T00:00:00Z"),
    "erase values in the log": lambda tx, large: audit_log.erase(tx, [f"contact_{5000:026}", "contact_unknown"]),
    "list members": lambda tx, large: contacts(organization_id=large.firm)(tx, large),
    "list children": lambda tx, large: reads.list_records(
        tx, ORGANIZATION, reads.OrganizationQuery(parent_id=large.parent)
    ),
    "get a merge": lambda tx, large: attempts.get_merge(tx, large.merge),
    "list a plan's merges": lambda tx, large: attempts.list_merges(tx, attempts.MergeQuery(plan_id=large.plan)),
    "list queued merges": lambda tx, large: attempts.list_merges(tx, attempts.MergeQuery(status="queued")),
    "find open jobs": lambda tx, large: attempts.open_attempts_of(tx, large.merge),
    "close jobs": lambda tx, large: attempts.close_finished_jobs(tx),
    "get a plan": lambda tx, large: plans.get_plan(tx, large.plan),
    "summarize plans": lambda tx, large: plans.get_summaries(tx, [large.plan, "plan_unknown"]),
    "list a batch's plans": lambda tx, large: plans.list_plans(tx, plans.PlanQuery(batch_id=large.batch)),
    "find a failed plan": lambda tx, large: previews.failed_plan_of(
        tx, PlanRequest(survivor_id=large.contact, absorbed_ids=["contact_unknown"])
    ),
    "erase": lambda tx, large: erasure.erase(tx, [f"contact_{5000:026}", "contact_unknown"]),
}
# These write, or read the narrow table of jobs whole while its statistics say that all are open.
HEAVIER = {"edit", "erase", "list queued merges", "find open jobs", "close jobs"}
HEAVIER |= {"list by the start of an id", "search the log by name"}  # These look in several tables.


@pytest.mark.parametrize("name", ACTIONS)
def test_an_action_reads_few_pages(large, name, monkeypatch):
    monkeypatch.setattr(reads, "FEW_MATCHES", 20)

    def repeat():
        for _ in range(TIMES_TO_PREPARE):
            with large.runtime.transaction(large.workspace_id) as tx:
                ACTIONS[name](tx, large)

    assert pages_read(large.runtime, repeat) / TIMES_TO_PREPARE < (150 if name in HEAVIER else 60)


def test_a_batch_reads_few_pages_for_each_merge(large):
    api = large.api
    pairs = [[api.contact(emails=[f"{n}{side}@example.com"]) for side in "ab"] for n in range(TIMES_TO_PREPARE)]
    batch = api.post("/merge-batches", {"groups": [group(*pair) for pair in pairs]})
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    pages = pages_read(large.runtime, lambda: run_task(large.runtime, f"{batch['id']}-1"))
    assert api.get(f"/merge-batches/{batch['id']}")["totals"]["succeeded"] == TIMES_TO_PREPARE
    assert pages / TIMES_TO_PREPARE < 400


def test_each_row_looks_up_its_overlaps_instead_of_being_compared_with_every_other(api, sql, transaction):
    ids = [api.contact()["id"] for _ in range(2)]
    sql("""CREATE EXTENSION btree_gist;
           CREATE TABLE stays (
               who text REFERENCES onefold.contacts, during int4range,
               CONSTRAINT no_overlap EXCLUDE USING gist (who WITH =, during WITH &&)
           );
           INSERT INTO stays SELECT NULL, int4range(n, n + 1) FROM generate_series(1, 300) n;
           ANALYZE stays""")
    sql("INSERT INTO stays SELECT (%s::text[])[1 + n %% 2], int4range(n, n + 1) FROM generate_series(1, 2000) n", ids)
    with transaction() as tx:
        Planner(tx, CONTACTS).plan(Group(CONTACTS, list(CONTACTS.load(tx, ids).values())), {})
        rows_read = tx.value("""SELECT sum(pg_stat_get_xact_tuples_returned(name::regclass))
                                FROM unnest(ARRAY['stays', 'no_overlap']) name""")
    assert 2000 <= rows_read < 50_000


def test_a_scrape_and_a_step_of_retention_read_few_pages(large, monkeypatch):
    """It comes last, since it removes plans."""
    assert pages_read(large.runtime, lambda: metrics.oldest_waiting(large.runtime)) < 150
    monkeypatch.setattr(retention, "PLANS_AT_ONCE", 2)
    later = replace(large.runtime, clock=lambda: large.runtime.clock() + timedelta(days=31))

    def repeat():
        for _ in range(TIMES_TO_PREPARE):
            with later.transaction() as tx:
                assert retention._take_step(tx)

    assert pages_read(later, repeat) / TIMES_TO_PREPARE < 130
    large.api.get(f"/merge-plans/{large.plan}", expect=404)
