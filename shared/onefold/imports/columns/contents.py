"""Recognises by their values the columns that no name gives away, and says which were left that may matter.

Names and emails are looked for only if no column has them, so a file with an `Email` never gains its `Owner`'s too.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from onefold.duplicates.matching.names import nicknames_of
from onefold.duplicates.matching.vocabulary import word_set
from onefold.imports.cells import as_list
from onefold.imports.columns import owners, shapes, split_values
from onefold.imports.columns.choices import chosen_fields
from onefold.imports.columns.known_names import is_about_email_consent, normalized_name
from onefold.imports.columns.name_parts import NAME_FIELDS, is_role_alone, read_by_parts, words_of
from onefold.imports.columns.samples import Samples
from onefold.imports.models import Column
from onefold.imports.options import Options
from onefold.records.kinds import KindName

MOST = 0.7  # The share of a column's values that must fit.
SOME = 0.3  # The share of names that must be well known, or be in their row's email.
MAX_STATUSES = 12  # A column with more different values holds notes.
MAX_COLUMNS_NAMED = 3

_BETWEEN_VALUES = re.compile(r":::|[;,|\n]")
_PHONE_WORD = re.compile(r"phone|\btel(?:ef|\b)|\bmobil|\bcell|whats ?app|\bsms|\bgsm|\bcall (?:me|on|at|back)")
_NO_PHONE_WORD = re.compile(r"fax|telecop|\b(?:id|ssn|tax|vat|iban|order|invoice|date|time|imei|barcode|app)\b")
_MOBILE_SERVICES = word_set("sms smsnumber smsphonenumber whatsapp whatsappnumber gsm")
_NUMBER_WORDS = word_set("number no nr num nummer numero code ref")
_DIGITS = re.compile(r"'?[\d+() ./-]{7,25}")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?: .*)?")
_AMOUNT = re.compile(r"\+\d+\.\d+")


class Contents:
    """`recognise` changes the columns' fields. A column that the user mapped stays as it is."""

    def __init__(self, columns: Sequence[Column], kind: KindName, samples: Samples, options: Options) -> None:
        chosen = chosen_fields([column.name for column in columns], options.mapping)
        self._columns, self._kind, self._samples = columns, kind, samples
        self._open = [column for column in columns if column.position not in chosen]

    def recognise(self) -> None:
        if self._kind == "contact":
            self._drop_roles_without_names()
            split_values.find_birth_parts(self._open, self._samples)
            self._find("emails", self._has_own_emails)
        self._find("phones", self._has_own_phones)
        for column in self._candidates("custom"):  # Under such a name, other files have a yes or a no.
            if normalized_name(column.name) in _MOBILE_SERVICES and self._has_phones(column):
                self._guess(column, "phones")
        split_values.find_phone_parts(self._open, self._columns, self._samples)
        if self._kind == "contact":
            self._find_names()
            for column in self._with_opt_outs():
                if len(set(self._samples.values(column))) <= MAX_STATUSES:
                    self._guess(column, "email_status")

    def warnings(self, could_be_dialled: Callable[[str], bool]) -> Iterator[str]:
        """After `recognise`: the names, emails, phones and opt-outs that seem to be left in `custom`."""
        share, is_contact = self._samples.share, self._kind == "contact"
        left = [column for column in self._open if column.field == "custom"]
        doubts = []
        if is_contact and not self._is_named_in_header("last_name", "full_name", "first_name"):
            if not self._is_filled("last_name", "full_name"):
                doubts.append(("names", "full_name", list(filter(self._may_have_names, left))))
        elif not is_contact and not self._is_filled("name"):
            doubts.append(("names", "name", list(filter(self._may_have_names, left))))
        if is_contact and not self._is_named_in_header("emails"):
            doubts.append(("emails", "emails", [each for each in left if share(each, _has_an_email) > SOME]))
        if not self._is_named_in_header("phones"):
            dialled = [each for each in left if self._has_phones(each, SOME) or self._first_fit(each, could_be_dialled)]
            doubts.append(("phone numbers", "phones", [each for each in dialled if _may_be_a_phone(each)]))
        if is_contact:
            doubts.append(("opt-outs", "email_status", [each for each in self._with_opt_outs() if each in left]))
        for what, field, columns in doubts:
            if columns:
                names = " or ".join(repr(column.name[:80]) for column in columns[:MAX_COLUMNS_NAMED])
                yield (
                    f"{names} may hold {what}, and is only kept in custom. "
                    f"Say what it holds with --map, as in --map 'COLUMN={field}'."
                )

    def _drop_roles_without_names(self) -> None:
        for column in self._open:
            reading = read_by_parts("contact", column.name)
            if column.field == "full_name" and column.rank[0] and reading and is_role_alone(reading):
                has_words = self._samples.share(column, _is_name_in_any_case) > MOST
                if not (has_words and self._samples.varies(column)):
                    column.field = "custom"

    def _find(self, field: str, fits: Callable[[Column], bool]) -> None:
        """A column called `Contact` or `Address` may turn out to hold emails, too."""
        if not self._is_filled(field):
            columns = self._candidates("custom", "full_name", "street")
            if column := next(filter(fits, columns), None):
                self._guess(column, field)

    def _has_own_emails(self, column: Column) -> bool:
        if self._samples.share(column, _holds_emails) <= MOST:
            return False
        names = [self._samples.cells(each) for each in self._columns if each.field in NAME_FIELDS and each != column]
        return self._is_own(
            column, [" ".join(parts) for parts in zip(*names, strict=True)], self._samples.cells(column)
        )

    def _is_own(self, column: Column, names: list[str], emails: list[str]) -> bool:
        return owners.names_nobody_else(column.name) or not owners.are_of_different_people(names, emails)

    def _has_own_phones(self, column: Column) -> bool:
        """A `Policy Number` may be written like a phone. So may an id, in a file whose `Phone` is blank."""
        words = set(words_of(column.name))
        is_some_number = not words.isdisjoint(_NUMBER_WORDS) and not words <= _NUMBER_WORDS
        has_phone_column = any(each.field == "phones" for each in self._columns)
        is_doubtful = (is_some_number or has_phone_column) and not _is_named_as_phone(column)
        return self._has_phones(column) and not (is_doubtful and self._samples.share(column, _is_national) > SOME)

    def _has_phones(self, column: Column, share: float = MOST) -> bool:
        is_named_so = _is_named_as_phone(column)

        def is_phone(text: str) -> bool:
            first = next(iter(as_list(text, _BETWEEN_VALUES)), "")
            if is_named_so and _DIGITS.fullmatch(first) and not _DATE.fullmatch(first):
                return True
            return shapes.is_formatted_phone(first) and not _AMOUNT.fullmatch(first)

        return _may_be_a_phone(column) and self._samples.share(column, is_phone) > share

    def _find_names(self) -> None:
        if self._is_filled(*NAME_FIELDS):
            return
        share, in_emails = self._samples.share, self._share_in_emails
        columns = [each for each in self._candidates("custom") if share(each, _is_name_in_any_case) > MOST]
        if columns and not any(self._is_own(each, self._samples.cells(each), self._emails()) for each in columns):
            return
        evidence = {each.position: max(share(each, shapes.has_known_name), in_emails(each)) for each in columns}
        likely = [each for each in columns if evidence[each.position] > SOME]
        whole = [each for each in likely if share(each, lambda text: " " in text) > 0.5]
        likely = [each for each in likely if each not in whole]
        whole = [each for each in whole if self._is_own(each, self._samples.cells(each), self._emails())]
        # A town or a firm often has a person's name, so of several columns the likeliest is taken.
        best = sorted(whole or likely, key=lambda each: -evidence[each.position])[: 1 if whole else 2]
        if len(best) == 1 and not whole:  # Few surnames are well known, so beside a first name less evidence will do.
            best += [each for each in columns if each.position == best[0].position + 1 and evidence[each.position]]
        if len(best) == 2:
            best.sort(key=lambda each: (-share(each, lambda text: nicknames_of(text.lower())), each.position))
        for column, field in zip(best, ("full_name",) if whole else ("first_name", "last_name"), strict=False):
            is_surname = len(best) == 1 and not whole and self._is_surname(column)
            self._guess(column, "last_name" if is_surname else field)

    def _is_surname(self, column: Column) -> bool:
        is_first = self._samples.share(column, lambda text: nicknames_of(text.lower())) > SOME
        return not is_first and self._share_in_emails(column, str.startswith) <= SOME

    def _share_in_emails(self, column: Column, has: Callable[[str, str], bool] = str.__contains__) -> float:
        """How often a word of the cell is in the row's email, before the @."""
        pairs = list(filter(all, zip(self._samples.cells(column), self._emails(), strict=False)))
        found = sum(
            any(len(word) > 2 and has(email.lower().partition("@")[0], word) for word in words_of(cell))
            for cell, email in pairs
        )
        return found / len(pairs) if pairs else 0

    def _emails(self) -> list[str]:
        return next((self._samples.cells(each) for each in self._columns if each.field == "emails"), [])

    def _may_have_names(self, column: Column) -> bool:
        def is_name(text: str) -> bool:
            return shapes.is_full_name(text) or shapes.is_name_word(text)

        is_named_so = "name" in normalized_name(column.name) and self._samples.values(column)
        return bool(is_named_so) or (self._samples.share(column, is_name) > MOST and self._samples.varies(column))

    def _with_opt_outs(self) -> list[Column]:
        """Some mailing lists call a subscriber's status their `State`."""
        return [
            column
            for column in self._open
            if column.position in self._samples.with_opt_outs
            and column.field in ("custom", "region")
            and is_about_email_consent(column.name)
        ]

    def _first_fit(self, column: Column, slow_test: Callable[[str], bool]) -> bool:
        values = self._samples.values(column)[:10]
        return bool(values) and all(map(slow_test, values))

    def _candidates(self, *fields: str) -> list[Column]:
        others = owners.other_roles(self._columns)
        return [
            column
            for column in self._open
            if column.field in fields and not owners.names_someone_else(column.name, others)
            if self._samples.varies(column)
        ]

    def _is_filled(self, *fields: str) -> bool:
        return any(column.field in fields and self._samples.values(column) for column in self._columns)

    def _is_named_in_header(self, *fields: str) -> bool:
        return any(each.field in fields and not each.guessed and self._samples.values(each) for each in self._columns)

    def _guess(self, column: Column, field: str) -> None:
        column.field, column.rank, column.address, column.guessed = field, (300,), "", True


def _holds_emails(text: str) -> bool:
    items = as_list(re.sub(r"[^<>;]*<([^<>]+)>", r"\1", text), _BETWEEN_VALUES) if "@" in text else []
    return bool(items) and all(map(shapes.is_email, items))


def _has_an_email(text: str) -> bool:
    return "@" in text and any(map(shapes.is_email, re.split(r"""[\s,;<>"'()\[\]]""", text)))


def _may_be_a_phone(column: Column) -> bool:
    return not _NO_PHONE_WORD.search(" ".join(words_of(column.name)).replace("whats app", "whatsapp"))


def _is_named_as_phone(column: Column) -> bool:
    return _PHONE_WORD.search(" ".join(words_of(column.name))) is not None


def _is_national(phone: str) -> bool:
    return "+" not in phone and "(" not in phone


def _is_name_in_any_case(text: str) -> bool:
    is_yes_or_no = text.lower() in ("yes", "no", "true", "false", "y", "n", "x")
    return not is_yes_or_no and (shapes.is_full_name(text.title()) or shapes.is_name_word(text.title()))
