"""`SOURCE:ID`, which names a record by one of its external ids wherever its own id would do.

Each function leaves out what is not spelled so, and what no record has. The caller then refuses it like any unknown id.
"""

from collections.abc import Iterable

from onefold.errors import Conflict
from onefold.records import aliases, indexing, reads
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx

MAX_COLONS_IN_SOURCE = 3


def is_source_id(text: str) -> bool:
    return ":" in text


def holders(tx: Tx, kind: RecordKind, texts: Iterable[str]) -> dict[str, str]:
    """For each text, the id of the live record that has that external id. Refuses one that several records have."""
    terms = {text: _terms(text) for text in texts if is_source_id(text)}
    by_term = reads.ids_by_term(tx, kind, {term for each in terms.values() for term in each}) if terms else {}
    found = {}
    for text, readings in terms.items():
        ids = sorted({id for term in readings for id in by_term.get(term, ())})
        if len(ids) > 1:
            raise Conflict(f"Both {ids[0]} and {ids[1]} have the id {text}. Use one of those.", code="ambiguous_id")
        if ids:
            found[text] = ids[0]
    return found


def first_holder(tx: Tx, kind: RecordKind, text: str, *, ever: bool = False) -> str | None:
    """Like `holders`, but an external id that came with an absorbed record gives that record's id, which is an alias.

    So deleting `crm:102` cannot destroy the survivor that it was merged into. With `ever`, the absorbed record is
    also found if no live one has the id any more.
    """
    holder = holders(tx, kind, [text]).get(text)
    if not (holder or (ever and is_source_id(text))):
        return None
    # The id may have left the survivor with a record that was recreated, and that had absorbed this one earlier.
    absorbed: str | None = tx.value(
        f"""SELECT a.id FROM onefold.absorbed_lookups l JOIN onefold.aliases a ON a.id = l.record_id
            WHERE l.key = ANY(%(keys)s::uuid[]) AND (a.record_id = coalesce(%(holder)s, a.record_id) OR EXISTS (
                SELECT FROM onefold.recreations r
                WHERE r.new_id = ANY({aliases.WITH_ALIASES}) AND onefold.resolve(r.id) = a.record_id
            ))
            ORDER BY a.created_at, a.merge_id LIMIT 1""",
        keys=list(indexing.terms_by_key(tx.workspace_id, kind, _terms(text))),
        holder=holder,
        stored_ids=[holder],
    )
    return absorbed or holder


def _terms(text: str) -> list[str]:
    """Both a source and an id may hold a colon, as in `crm:urn:uuid:7`, so each way to split the text is tried."""
    parts = text.split(":", MAX_COLONS_IN_SOURCE + 1)
    splits = ((":".join(parts[:at]), ":".join(parts[at:])) for at in range(1, len(parts)))
    return [indexing.external_id_term(source.strip(), id.strip()) for source, id in splits]
