"""What recreating an absorbed record does to imports: its rows lead to the new record from then on."""

from onefold.imports.rows.differences import whole_name
from onefold.imports.rows.preparing import NAME_KEY, email_and_domain_terms, onefold_id_key
from onefold.records import indexing
from onefold.records.kinds import RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx


def hand_over(
    tx: Tx, kind: RecordKind, family: list[str], survivor_ids: list[str], new: Record, survivor: Record
) -> None:
    """The `family` is the absorbed record, and then those that it had absorbed. Both records are as they are now.

    A row that has been imported since the merge is forgotten, so that the next import gives the new record all of it.
    """
    terms = indexing.terms_of(new) - indexing.terms_of(survivor)
    named = (f"{NAME_KEY}{term} {whole_name(new)}" for term in email_and_domain_terms(new))
    keys = indexing.terms_by_key(tx.workspace_id, kind, [*terms, *named, *map(onefold_id_key, family)])
    tx.run(
        """WITH own_rows AS (
               UPDATE onefold.imported_rows SET record_id = %(new_id)s, absorbed = absorbed OR record_id <> %(id)s
               WHERE record_id = ANY(%(family)s)
           ), later_rows AS (
               DELETE FROM onefold.imported_rows
               WHERE key = ANY(%(keys)s::uuid[]) AND record_id = ANY(%(survivor_ids)s) AND absorbed
           )
           DELETE FROM onefold.absorbed_lookups
           WHERE record_id = %(id)s OR (record_id = ANY(%(survivor_ids)s) AND key = ANY(%(keys)s::uuid[]))""",
        id=family[0],
        new_id=new["id"],
        family=family,
        survivor_ids=survivor_ids,
        keys=list(keys),
    )
