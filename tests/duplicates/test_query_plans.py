"""Looking up a few records reads few pages, even when Postgres's statistics say that a large workspace is empty."""

from contextlib import closing

import pytest

from onefold import audit
from onefold.db import Database
from onefold.duplicates import erasure, exclusions, saved_model
from onefold.duplicates.check import check
from onefold.duplicates.matching import contacts
from onefold.duplicates.matching.model import Frequencies, Model
from onefold.paging import PageQuery
from onefold.records import indexing, reads
from onefold.records.kinds import CONTACT
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.sources.built_in import CONTACTS
from onefold.workspaces import idempotency
from tests.support.pages import pages_read

ROWS = 15_000
MAX_PAGES = 120  # Reading the whole workspace in any one of these tables takes more than twice as many.
TABLES = [
    "contacts",
    "organizations",
    "memberships",
    "lookups",
    "not_duplicates",
    "duplicate_groups",
    "common_values",
    "audit",
    "saved_responses",
]
FILL = """
    INSERT INTO onefold.organizations
        (id, workspace_id, version, domains, phones, tags, external_ids, custom, search, created_at, updated_at)
    SELECT 'org_' || n, %(workspace)s, 1, '{}', '{}', '{}', '[]', '{}', '', now(), now() FROM NUMBERS;
    INSERT INTO onefold.contacts (id, workspace_id, version, last_name, emails, phones, tags, external_ids,
                                  email_opt_out, custom, search, created_at, updated_at, birth_date, address)
    SELECT 'contact_' || n, %(workspace)s, 1, 'name' || n, '{}', '{}', '{}', '[]',
           false, '{}', ('name' || n)::tsvector, now(), now(),
           (date '1950-01-01' + n)::text, json_build_object('street', n || ' Alder Lane') FROM NUMBERS;
    INSERT INTO onefold.memberships (contact_id, organization_id) SELECT 'contact_' || n, 'org_' || n FROM NUMBERS;
    INSERT INTO onefold.lookups (key, record_id) SELECT md5(n::text)::uuid, 'contact_' || n FROM NUMBERS;
    INSERT INTO onefold.not_duplicates (id, workspace_id, kind, record_id, other_record_id, created_by, created_at)
    SELECT 'notdup_' || n, %(workspace)s, 'contact', 'contact_' || n, 'contact_x' || n, 'system', now() FROM NUMBERS;
    INSERT INTO onefold.duplicate_groups (id, workspace_id, kind, scan_id, record_ids, score, reasons)
    SELECT 'dup_' || n, %(workspace)s, 'contact', 'scan', ARRAY['contact_' || n], 1, ARRAY[md5(n::text)] FROM NUMBERS;
    INSERT INTO onefold.audit (id, workspace_id, action, subject_id, actor, details, created_at)
    SELECT 'audit_' || n, %(workspace)s, 'contact.created', 'contact_' || n, 'system', '{}', now() FROM NUMBERS;
    INSERT INTO onefold.saved_responses (workspace_id, request_key, body_hash, contact_ids, created_at)
    SELECT %(workspace)s, md5(n::text), md5(n::text), ARRAY['contact_' || n], now() FROM NUMBERS
""".replace("NUMBERS", "generate_series(%(first)s::int, %(last)s::int) n")

EMAIL = "ingrid@example.org"
IDS = [f"contact_{number}" for number in range(5000, 5005)]
NAMES = [("last_name", f"name{number}") for number in range(5000, 5020)]
ACTIONS = {
    "check by name": lambda tx: check(tx, CONTACT, {"last_name": "name5000"}),
    "check by email": lambda tx: check(tx, CONTACT, {"emails": [EMAIL]}),
    "check by birth date": lambda tx: check(tx, CONTACT, {"last_name": "Ravn", "birth_date": "1971-04-09"}),
    "check by street": lambda tx: check(tx, CONTACT, {"last_name": "Ravn", "address": {"street": "5000 Alder Lane"}}),
    "check by organization": lambda tx: check(tx, CONTACT, {"organizations": [{"id": "org_5000"}]}),
    "look up how common values are": lambda tx: saved_model.load(tx, CONTACTS, contacts.CONTACTS, NAMES),
    "load candidates": lambda tx: CONTACTS.load_to_match(tx, IDS),
    "list a record's exclusions": lambda tx: exclusions.list_pairs(tx, exclusions.NotDuplicateQuery(record_id=IDS[0])),
    "erase from groups": lambda tx: erasure.erase(tx, CONTACTS, ["contact_6000"]),
    "list a record's audit entries": lambda tx: audit.entries_about(tx, IDS[:1], PageQuery()),
    "erase saved responses": lambda tx: idempotency.forget_answers_about(tx, ["contact_6000"]),
}


def fill(runtime, workspace_id, first, last):
    with runtime.transaction(workspace_id) as tx:
        for statement in FILL.split(";"):
            tx.run(statement, first=first, last=last)
        counts = Frequencies({}, {("last_name", f"name{number}"): 3 for number in range(first, 2 * last)})
        saved_model.replace(tx, CONTACTS, f"scan_{first}", Model.prior(contacts.CONTACTS, last), counts)


@pytest.fixture(scope="module")
def large(databases):
    """The tables were last analyzed when they held only another workspace's rows."""
    with closing(Database(databases.create())) as database:
        runtime = Runtime(
            settings=Settings(), database=database, vault=None, nudges=None, workflows=None, files=None, announcer=None
        )
        fill(runtime, "ws_old", 1, 1000)
        with runtime.transaction() as tx:
            for table in TABLES:
                tx.run(f"ALTER TABLE onefold.{table} SET (autovacuum_enabled = false)")
                tx.run(f"ANALYZE onefold.{table}")
        fill(runtime, "ws_new", 1001, 1000 + ROWS)
        with runtime.transaction() as tx:
            key = indexing.lookup_key("ws_new", CONTACT, indexing.email_term(EMAIL))
            tx.insert("lookups", [{"key": key, "record_id": IDS[0]}])
            # Every search of a GIN index reads all of its pending entries, which would hide the plan's own cost.
            tx.run(
                """SELECT gin_clean_pending_list(c.oid) FROM pg_class c JOIN pg_am a ON a.oid = c.relam
                   WHERE a.amname = 'gin'"""
            )
        yield runtime


@pytest.mark.parametrize("name", ACTIONS)
def test_a_lookup_does_not_read_the_whole_workspace(large, name):
    def act():
        with large.transaction("ws_new") as tx:
            ACTIONS[name](tx)

    def act_until_prepared():
        for _ in range(12):
            act()

    assert pages_read(large, act_until_prepared) / 12 < MAX_PAGES


def test_a_common_word_is_listed_by_name_without_sorting_all_its_matches(large, monkeypatch):
    monkeypatch.setattr(reads, "_matches", lambda *_: [""] * (reads.FEW_MATCHES + 1))  # Its pages are not in question.

    def search():
        with large.transaction("ws_new") as tx:
            page = reads.list_records(tx, CONTACT, reads.RecordQuery(q="name", sort="name", limit=2))
        assert [each["last_name"] for each in page.data] == ["name10000", "name10001"]

    assert pages_read(large, search) < MAX_PAGES
