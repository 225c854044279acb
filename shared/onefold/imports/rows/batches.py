"""Imports one batch of rows, in the caller's transaction: a few statements, however many the rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from onefold.errors import Invalid
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows import checksums, erased_people, matching, namesakes
from onefold.imports.rows.batch_cache import BatchCache, Memory, Pass, Scratch, Wanted
from onefold.imports.rows.combining import combine
from onefold.imports.rows.erased_people import ErasedPeople
from onefold.imports.rows.linking import Linked, Linker
from onefold.imports.rows.matching import Clues, Match
from onefold.imports.rows.preparing import Prepared
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records import locks, store, values
from onefold.records.kinds import KINDS, ORGANIZATION
from onefold.records.models import Record
from onefold.runtime import Tx

FIRST_WRITE_ROWS = 250


@dataclass
class Outcome:
    accepted: Counter[str] = field(default_factory=Counter)
    rejects: list[tuple[ParsedRow, str]] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)

    def counts(self) -> dict[str, int]:
        return {**self.accepted, "rejected": len(self.rejects), "warnings": len(self.warnings)}


class Rejection(Exception):
    pass


def import_batch(tx: Tx, this_pass: Pass, rows: Prepared) -> Outcome:
    matching.number_repeats((row.clues for row in rows.readable), Scratch(tx, this_pass))
    batch = Batch(tx, this_pass)
    batch.load(rows)
    batch.hide_erased(parsed for parsed in rows.parsed_rows if parsed.rejection)

    outcome, next_write = Outcome(), FIRST_WRITE_ROWS
    for done, (parsed, clues, giving) in enumerate(rows.readable):
        if done == next_write:  # A small one soon gives Postgres work. Large ones, as it falls behind, cost it less.
            batch.save()
            next_write += max(FIRST_WRITE_ROWS, done // 2)
        try:
            outcome.accepted[batch.apply(parsed, clues, giving)] += 1
        except Rejection as rejection:
            parsed.rejection = str(rejection)
        except Invalid as error:
            parsed.rejection = f"{error.detail}."
        else:
            outcome.warnings += ((parsed.row.line, warning) for warning in parsed.warnings)
    outcome.rejects = [(parsed, parsed.rejection) for parsed in rows.parsed_rows if parsed.rejection]
    batch.save()
    return outcome


class Batch:
    def __init__(self, tx: Tx, this_pass: Pass) -> None:
        self.tx = tx
        self.upload = this_pass.upload
        self.kind = KINDS[this_pass.layout.kind]
        self.organizations = BatchCache(tx, this_pass, ORGANIZATION)
        self.records = self.organizations if self.kind is ORGANIZATION else BatchCache(tx, this_pass, self.kind)
        self.linker = Linker(self.organizations, self.upload.options.source)
        self.erased = ErasedPeople(self.records, self.upload.options.source or DEFAULT_SOURCE)

    def load(self, prepared: Prepared) -> None:
        rows = prepared.readable
        mentioned = [link for row in rows for link in row.parsed.links]
        if not self.upload.dry_run:
            self.tx.lock("import")  # Or two imports could each find a row missing, and both create it.
            (locks.lock_hierarchy if mentioned and self.kind is ORGANIZATION else locks.lock_hierarchy_shared)(self.tx)
        wanted = self.linker.wanted(mentioned)
        if self.records is not self.organizations:
            self.organizations.find(wanted)
            self.organizations.load(to_edit=False)
            wanted = Wanted(set(), set(), set())
        for parsed, clues, _ in rows:
            wanted.identities.add(clues.identity)
            wanted.terms.update(clues.terms)
            if parsed.own and parsed.id:
                wanted.ids.add(parsed.id)
            if "name" in parsed.fields:
                wanted.identities.add(matching.placeholder_identity(parsed.fields["name"]))
        self.records.find(wanted)
        namesakes.find(self.records, rows)
        if self.kind is not ORGANIZATION:
            self.erased.find(prepared)
        self.records.load(to_edit=True)

    def hide_erased(self, unreadable: Iterable[ParsedRow]) -> None:
        """A row that is rejected for another reason would be kept among the rejects, and may be an erased person's."""
        for parsed in filter(self.erased.are_named_in, unreadable):
            parsed.rejection = erased_people.REASON

    def save(self) -> None:
        self.organizations.save()
        if self.records is not self.organizations:
            self.records.save()

    def apply(self, parsed: ParsedRow, clues: Clues, giving: set[int]) -> str:
        """Returns what became of the row."""
        clues.identity = namesakes.identity_of(self.records, parsed, clues, giving)
        match = matching.match(self.records, parsed, clues)
        if self.erased.would_return(parsed, clues, giving, match.record if match else None):
            raise Rejection(erased_people.REASON)
        if match:
            return self._update(match, parsed, clues, giving)
        record = store.creation(self.tx, self.kind, parsed.validated(self.kind)).after
        assert record
        linked = self.linker.link(record, parsed, parsed.links)
        self._accept(linked, clues, giving, changed=True)
        return "created"

    def _update(self, match: Match, parsed: ParsedRow, clues: Clues, giving: set[int]) -> str:
        memory = self.records.memory(clues.identity)
        before = set(memory.given) if memory else set()
        repeated = checksums.repeated(giving, before)
        if len(repeated) == len(giving):
            return "unchanged"
        record = match.record
        # A row found by its email has the same name already, perhaps without the accents.
        keep = self.kind.fields if match.absorbed else () if clues.by_id else matching.NAMES
        if changes := combine(record, parsed, repeated, keep=keep):
            record = record | self.kind.validate({name: record[name] for name in self.kind.fields} | changes)
        new_links = [link for link in parsed.links if checksums.of_link(link) not in repeated]
        linked = self.linker.link(record, parsed, new_links, only_blanks=match.absorbed)
        changed = not values.same(linked.record, match.record)
        same_pass = memory is not None and memory.pass_id == self.records.pass_id
        # An absorbed record's row may change nothing however little it has in common with the survivor.
        in_question = parsed.id and not parsed.own and (changed or match.absorbed)
        if in_question and matching.is_stranger(parsed, match.record, repeated):
            self._doubt_id(parsed, match.record, same_pass)
        awaited = self._awaited_as(parsed, clues, record)
        # A file may have two rows for one record, and then both must be remembered.
        giving |= before if same_pass else checksums.still_standing(giving, before)
        self._accept(linked, clues, giving, changed=changed, absorbed=match.absorbed)
        if awaited:
            self.records.remember(awaited, record["id"], giving)
        return "created" if awaited else "updated" if changed else "unchanged"

    def _accept(self, linked: Linked, clues: Clues, giving: set[int], *, changed: bool, absorbed: bool = False) -> None:
        """After this last check, nothing can refuse the row."""
        if changed and (problem := store.size_problem(linked.record)):
            raise Rejection(f"The record {problem}.")
        for link, organization in linked.made:
            self.linker.add(link, organization)
        if changed:
            self.records.put(linked.record, clues.terms)
        if linked.missing:
            giving = checksums.without(giving, list(map(checksums.of_link, linked.missing)))
        self.records.remember(clues.identity, linked.record["id"], giving, absorbed=absorbed)

    def _doubt_id(self, parsed: ParsedRow, record: Record, same_pass: bool) -> None:
        """Many files number their rows from 1, so an id alone is trusted only from a source that the user named."""
        if not self.upload.options.source:
            raise Rejection(
                f"The id {parsed.id!r} already belongs to {record['id']}, which shares no name or email with this row. "
                "Import the rejected rows with --source NAME, to say which system their ids are from."
            )
        if same_pass and matching.whole_name(parsed.fields):
            parsed.warnings.append(
                f"An earlier row has the id {parsed.id!r} too, with another name. This one replaces it."
            )

    def _awaited_as(self, parsed: ParsedRow, clues: Clues, record: Record) -> str | None:
        """If this pass made the record as an earlier row's parent, and its own row comes only now: by what identity."""
        if self.kind is ORGANIZATION:
            for identity in clues.identity, matching.placeholder_identity(parsed.fields.get("name", "")):
                if self.records.memory(identity) == Memory(record["id"], self.records.pass_id, [], absorbed=False):
                    return identity
        return None
