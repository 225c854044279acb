"""Imports one batch of rows, in the caller's transaction: a few statements, however many the rows."""

from collections import Counter
from datetime import datetime

from onefold.errors import Invalid, Refusal
from onefold.imports.models import Layout
from onefold.imports.options import Options
from onefold.imports.rows import checksums, differences, erased_people, gone_ids, matching
from onefold.imports.rows.batch_cache import BatchCache, Pass, PastRow
from onefold.imports.rows.combining import combine
from onefold.imports.rows.differences import NAME_FIELDS
from onefold.imports.rows.erased_people import ErasedPeople
from onefold.imports.rows.linking import Linked, Linker
from onefold.imports.rows.matching import Match, Matcher
from onefold.imports.rows.mending import Mending
from onefold.imports.rows.opt_outs import OptOuts, opts_out
from onefold.imports.rows.preparing import KeyedRow, Prepared, placeholder_key
from onefold.imports.rows.syncing import Syncer
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records import field_times, locks, store, values
from onefold.records.kinds import KINDS, ORGANIZATION
from onefold.records.models import Record
from onefold.runtime import Tx

NAME_THE_SOURCE = "Import the rejected rows with --source NAME, to say which system their ids are from."


class RowBatch:
    """Call `apply`, which changes only the cache, and then `save`."""

    def __init__(self, tx: Tx, this_pass: Pass, layout: Layout, options: Options) -> None:
        self.tx = tx
        self.this_pass = this_pass
        self.source = options.source
        self.kind = KINDS[layout.record_kind]
        self.organizations = BatchCache(tx, this_pass, ORGANIZATION)
        self.records = self.organizations if self.kind is ORGANIZATION else BatchCache(tx, this_pass, self.kind)
        self.linker = Linker(self.organizations, self.source)
        self.matcher = Matcher(self.records, self.linker, layout.columns)
        self.mending = Mending(self.records, layout.columns)
        self.erased = ErasedPeople(self.records, self.source, layout.columns)
        self.opt_outs = OptOuts(self.records)
        self.syncer = Syncer(self.records, self.linker, layout, self.source) if options.sync and self.source else None
        self.values_cleared = 0
        self.created: list[tuple[int, Record]] = []  # Each new record, with its line.
        self.source_dates: dict[str, dict[str, datetime]] = {}

    def apply(self, rows: Prepared) -> Counter[str]:
        """Counts the rows by what became of them. A row that is rejected is given its reason instead."""
        self._load(rows)
        accepted: Counter[str] = Counter()
        for row in rows.keyed_rows:
            try:
                accepted[self._apply_row(row)] += 1
                self._note_source_dates(row)
            except Refusal as refusal:
                row.parsed.rejection = f"{refusal.detail}." if isinstance(refusal, Invalid) else refusal.detail
        return accepted

    def _load(self, prepared: Prepared) -> None:
        rows = prepared.keyed_rows
        mentioned = [link for row in rows for link in row.parsed.links]
        if not self.this_pass.is_preview:
            self.tx.lock("import")  # Or two imports could each find a record missing, and both create it.
            (locks.lock_hierarchy if mentioned and self.kind is ORGANIZATION else locks.lock_hierarchy_shared)(self.tx)
        self.linker.look_up(mentioned)
        self.matcher.look_up(rows)
        self.mending.look_up(rows)
        if self.kind is not ORGANIZATION:
            self.erased.look_up(prepared)
            self.opt_outs.look_up(rows)
            self.organizations.load(to_edit=False)
        self.records.load(to_edit=True)
        if self.syncer:
            self.syncer.look_up(rows)
        if not all(row.has_id for row in rows):
            self.records.load_earlier_batches()
        # A row that the parser rejected would be kept among the rejects with its cells, and may be an erased person's.
        for parsed in prepared.parsed_rows:
            if parsed.rejection and self.erased.are_named_in(parsed) and not self.erased.is_stranger(parsed):
                parsed.rejection = erased_people.REASON

    def save(self) -> None:
        if self.kind is not ORGANIZATION:
            self.organizations.save()
        self.records.save()
        self.opt_outs.save()
        self.mending.save()
        if self.source_dates and not self.this_pass.is_preview:
            field_times.save_source_dates(self.tx, self.source_dates)

    def _note_source_dates(self, row: KeyedRow) -> None:
        if row.parsed.source_dates and (record := self.records.record_of_row(row.key)):
            earlier = self.source_dates.get(record["id"], {})
            self.source_dates[record["id"]] = field_times.widest([earlier, row.parsed.source_dates])

    def _apply_row(self, row: KeyedRow) -> str:
        """Returns what became of the row: "created", "updated" or "unchanged"."""
        self.mending.recognise(row)
        match = self.matcher.match(row)
        if not (match or self.syncer) and self._only_opts_out_known_contacts(row):
            if row.parsed.custom:
                row.parsed.warnings.append("Several contacts have this email, so only the opt-out was imported.")
            return "updated" if self.opt_outs.apply(row, None) else "unchanged"
        if self.erased.would_return(row, match.record if match else None):
            if self.erased.is_stranger(row.parsed):
                raise Refusal(f"The id {row.parsed.id!r} belonged to another contact. {NAME_THE_SOURCE}")
            raise Refusal(erased_people.REASON)
        if self.syncer:
            self.syncer.require_its_own_id(row)
        if not match:
            self.opt_outs.apply(row, self._create(row))
            return "created"
        result = self._sync(self.syncer, row, match) if self.syncer else self._update(row, match)
        opted_out = self.opt_outs.apply(row, match.record["id"], match.record)
        return "updated" if opted_out else result

    def _only_opts_out_known_contacts(self, row: KeyedRow) -> bool:
        """Such a row fits several contacts and says nothing else about anyone, so it needs no record of its own."""
        if row.has_id or not opts_out(row) or row.parsed.links or not row.terms:
            return False
        return row.parsed.fields.keys() <= {"emails", "email_opt_out", *NAME_FIELDS} and all(
            any(not self.matcher.difference(row, holder, email) for holder in self.records.holders(email))
            for email in row.terms
        )

    def _create(self, row: KeyedRow) -> str:
        parsed = row.parsed
        if warning := self.matcher.why_new(row):
            parsed.warnings.append(warning)
        record = self.records.new(parsed.validated(self.kind))
        linked = self.linker.link(record, parsed, parsed.links)
        self._accept(row, linked, row.checksums, changed=True)
        self.created.append((parsed.row.line, linked.record))
        return str(record["id"])

    def _update(self, row: KeyedRow, match: Match) -> str:
        parsed, record = row.parsed, match.record
        past = self.records.past_row(row.key)
        earlier = set(past.checksums) if past else set()
        repeated = checksums.repeated(row.checksums, earlier)
        if len(repeated) == len(row.checksums) and not row.is_mended:
            if row.terms and not row.has_id:  # Matching needs to know which rows a file has, even if they are not new.
                self.records.remember(row.key, record["id"], earlier, absorbed=match.absorbed)
            return "unchanged"
        _renew_opt_out(parsed, repeated)

        only_blanks = match.absorbed and not match.supersedes
        # A row found by its email has the same name already, perhaps without the accents.
        keep = self.kind.fields if only_blanks else () if row.has_id or row.is_mended else NAME_FIELDS
        if changes := combine(record, parsed, repeated, keep=keep):
            record = record | self.kind.validate({name: record[name] for name in self.kind.fields} | changes)
        record = self.mending.without_leftovers(record, row, earlier)
        if self.source and "external_ids" in changes:
            record = gone_ids.with_id_back(record, {"source": self.source, "id": parsed.id}, past)
            record = gone_ids.without_tag(record, self.source)
            earlier -= checksums.gone_marks(self.source)
        new_links = [link for link in parsed.links if checksums.of_link(link) not in repeated]
        linked = self.linker.link(record, parsed, new_links, only_blanks=only_blanks)
        changed = not values.same(linked.record, match.record)

        is_second_row = past is not None and past.pass_id == self.this_pass.id
        # An absorbed record's row may change nothing, however little it has in common with the survivor.
        id_decides = parsed.id and not parsed.from_own_export and (changed or match.absorbed)
        if id_decides and matching.is_stranger(parsed, match.record, repeated):
            self._doubt_id(parsed, match.record, is_second_row)
        if row.has_id and "address" in changes and checksums.of_address(match.record) in checksums.values_in(earlier):
            # The parts that the row now leaves blank stay, and a later sync must know that they are the source's.
            earlier = checksums.without(earlier, [checksums.of_address(match.record)]) | {checksums.of_address(record)}
        if not is_second_row:  # A file may have two rows for one record, and then the values of both are remembered.
            earlier = checksums.not_replaced(row.checksums, earlier)
            if "phones" in changes and not row.has_id and self._differs_from_its_last_row(parsed, match.record):
                earlier -= {checksums.of_value("phones", phone) for phone in match.record["phones"]}
        placeholder = self._placeholder_key_in_this_pass(row, record)
        self._accept(row, linked, row.checksums | earlier, changed=changed, absorbed=match.absorbed)
        if placeholder:
            self.records.remember(placeholder, record["id"], row.checksums | earlier)
        return "created" if placeholder else "updated" if changed else "unchanged"

    def _sync(self, syncer: Syncer, row: KeyedRow, match: Match) -> str:
        record, past = match.record, self.records.past_row(row.key)
        if syncer.is_as_before(row, record):
            return "unchanged"
        earlier = set(past.checksums) if past else set()
        repeated = checksums.repeated(row.checksums, earlier)
        _renew_opt_out(row.parsed, repeated)
        synced = syncer.sync(row, match, earlier, repeated)
        changed = not values.same(synced.linked.record, record)
        placeholder = self._placeholder_key_in_this_pass(row, record)
        self._accept(row, synced.linked, synced.checksums, changed=changed, absorbed=match.absorbed)
        for key in synced.gone_keys:
            gone_ids.settle(self.records, key, record, syncer.source)
        self.values_cleared += synced.cleared
        return "created" if placeholder else "updated" if changed else "unchanged"

    def _differs_from_its_last_row(self, parsed: ParsedRow, record: Record) -> bool:
        """If so, this may be a namesake's row. The record's old phones are then not remembered as this row's."""
        return bool(differences.find(self.kind, matching.as_record(parsed), record, same_file=True, suffix_known=False))

    def _accept(self, row: KeyedRow, linked: Linked, sums: set[int], *, changed: bool, absorbed: bool = False) -> None:
        """Puts the row's changes in the cache, unless the record would be too large."""
        if changed and (problem := store.size_problem(linked.record)):
            raise Refusal(f"The record {problem}.")
        for link, organization in linked.made:
            self.linker.add(link, organization)
        if changed:
            self.records.put(linked.record, row.terms + row.consent_emails)
        if linked.missing:  # Forgotten, so that the next import tries these links again.
            sums = checksums.without(sums, list(map(checksums.of_link, linked.missing)))
        if linked.ids and row.has_id:
            sums = sums.union(map(checksums.of_linked, linked.ids))
        self.records.remember(row.key, linked.record["id"], sums, absorbed=absorbed)
        self.mending.note(row, linked.record["id"])

    def _doubt_id(self, parsed: ParsedRow, record: Record, is_second_row: bool) -> None:
        """Many files number their rows from 1, so an id alone is trusted only from a source that the user named."""
        if not self.source:
            raise Refusal(
                f"The id {parsed.id!r} already belongs to {record['id']}, which shares no name or email with this row. "
                + NAME_THE_SOURCE
            )
        if is_second_row and differences.whole_name(parsed.fields):
            parsed.warnings.append(
                f"An earlier row has the id {parsed.id!r} too, with another name. This one replaces it."
            )

    def _placeholder_key_in_this_pass(self, row: KeyedRow, record: Record) -> str | None:
        """An organization that an earlier row created as its parent is counted as created when its own row comes."""
        if self.kind is ORGANIZATION:
            for key in row.key, placeholder_key(row.parsed.fields.get("name", "")):
                if self.records.past_row(key) == PastRow(record["id"], self.this_pass.id, [], absorbed=False):
                    return key
        return None


def _renew_opt_out(parsed: ParsedRow, repeated: set[int]) -> None:
    """With a new date, it is a new opt-out."""
    if any(checksums.of_custom(*cell) not in repeated for cell in parsed.opt_out_cells):
        repeated.discard(checksums.OPTED_OUT)
