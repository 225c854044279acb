"""Counts the new records that seem to exist already, so that a preview can warn of a file that would double them.

Nothing is matched by this. Each row costs a search. So past a file's first `ALWAYS_COMPARED` new rows, a batch is
compared in full only if a sample of it has one that seems to exist.
"""

from collections.abc import Sequence

from psycopg.types.json import Json
from rapidfuzz.distance import OSA
from rapidfuzz.fuzz import ratio

from onefold.db.conditions import in_workspace, without_index
from onefold.imports.models import Lookalike, Lookalikes
from onefold.imports.rows import differences
from onefold.imports.rows.batch_cache import MAX_HOLDERS, BatchCache
from onefold.imports.rows.differences import folded, whole_name
from onefold.imports.rows.preparing import email_and_domain_terms
from onefold.records import indexing, links, reads
from onefold.records.kinds import RecordKind
from onefold.records.models import Record

ALWAYS_COMPARED = 1000
SAMPLED_ONE_IN = 20
MAX_EXAMPLES = 20
MAX_WORDS = 6
ALIKE = 85  # Out of 100, for two spellings of a name or an email.


def add(found: Lookalikes, cache: BatchCache, created: Sequence[tuple[int, Record]]) -> None:
    """Takes each new record with its line. Call this before the cache is saved."""
    if not (created and cache.had_records):
        return
    always = max(0, ALWAYS_COMPARED - found.compared)
    _compare(found, cache, created[:always])
    count, rest = found.count, created[always:]
    _compare(found, cache, rest[::SAMPLED_ONE_IN])
    if found.count > count:
        _compare(found, cache, [each for number, each in enumerate(rest) if number % SAMPLED_ONE_IN])
    found.examples = sorted(found.examples, key=lambda each: each.line)[:MAX_EXAMPLES]


def _compare(found: Lookalikes, cache: BatchCache, created: Sequence[tuple[int, Record]]) -> None:
    if not created:
        return
    searched = _search(cache, [record for _, record in created])
    older = reads.load(cache.tx, cache.kind, {id for ids in searched for id in ids})
    for (line, record), ids in zip(created, searched, strict=True):
        others = (older[id] for id in ids if id in older and not cache.has_row_in_this_file(older[id]))
        if other := next((each for each in others if _seem_to_be_one(cache.kind, record, each)), None):
            found.count += 1
            found.examples.append(Lookalike(line=line, record_id=other["id"]))
    found.compared += len(created)


def _search(cache: BatchCache, records: Sequence[Record]) -> list[list[str]]:
    """For each record, a few from before this pass that have the words of its name, of an email, or its phone."""
    queries = [(position, query) for position, record in enumerate(records) for query in _queries(record)]
    # Postgres cannot tell how common the words are, and for so few rows would read the table once for each search.
    cache.tx.run("SET LOCAL enable_seqscan = off")
    rows = cache.tx.rows(
        f"""SELECT (wanted ->> 0)::int AS position, found.id FROM json_array_elements(%(queries)s) wanted, LATERAL (
                SELECT id FROM onefold.{cache.kind.plural}
                WHERE search @@ (wanted ->> 1)::tsquery AND {without_index(f"{in_workspace()} AND id < %(first)s")}
                LIMIT {MAX_HOLDERS}
            ) found""",
        queries=Json(queries),
        first=cache.first_new_id,
    )
    cache.tx.run("SET LOCAL enable_seqscan TO DEFAULT")
    ids: list[list[str]] = [[] for _ in records]
    for row in rows:
        ids[row["position"]].append(row["id"])
    return ids


def _queries(record: Record) -> set[str]:
    blank: Record = {"phones": [], "emails": [], "domains": []}
    texts = (
        indexing.search_text(record | blank),
        indexing.search_text(blank | {"emails": (record.get("emails") or record.get("domains") or [])[:1]}),
        indexing.search_text(blank | {"phones": record["phones"][:1]}).rpartition(" ")[2],
    )
    return {" & ".join(text.split()[:MAX_WORDS]) for text in texts if text.strip()}


def _seem_to_be_one(kind: RecordKind, new: Record, old: Record) -> bool:
    sources = {each["source"].casefold() for each in new["external_ids"]}
    if any(each["source"].casefold() in sources for each in old["external_ids"]):
        return False  # The source itself has two.
    addresses, others = email_and_domain_terms(new), email_and_domain_terms(old)
    name, other = whole_name(new), whole_name(old)
    if not {*addresses, *new["phones"]}.isdisjoint([*others, *old["phones"]]):
        return not (name and other) or ratio(name, other) >= ALIKE or OSA.distance(name, other) == 1
    if not name or name != other:
        return False
    if differences.find(kind, new | {"emails": []}, old, same_file=False, suffix_known=False):
        return False
    return (
        not (addresses and others)
        or any(ratio(folded(mine), folded(theirs)) >= ALIKE for mine in addresses[:3] for theirs in others[:3])
        or not set(links.linked_ids(new)).isdisjoint(links.linked_ids(old))
        or any(new.get(field) and new[field] == old[field] for field in ("address", "birth_date"))
    )
