"""Whether a row without an id is about someone other than the record that shares its email, domain or name.

The comparisons and their weights are the duplicate scan's. No person looks at an import's matches, though, so one
difference is enough, unless it is in something that changes with time, such as a phone or a job.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import pycountry
from anyascii import anyascii

from onefold.duplicates.matching import addresses, contacts, organizations, scripts
from onefold.duplicates.matching.channels import EMAIL, LOCAL_DIGITS, OTHER_EXTENSION, PHONE
from onefold.duplicates.matching.fields import Field, Level, Subject, difference
from onefold.duplicates.matching.names import COUPLE, FIRST_NAME, GENERATION, LAST_NAME
from onefold.duplicates.subjects import PROFILES, subject_of
from onefold.imports.cells import MAX_KEYWORD_LENGTH
from onefold.records.countries import country_code
from onefold.records.kinds import ORGANIZATION, RecordKind
from onefold.records.models import Record

NAME_FIELDS = ("first_name", "last_name", "name")

# A file often has nothing else to tell two rows apart by, so an import also compares what a scan does not read.
OTHER_MIDDLE_NAME = difference("Different middle names", 0)
OTHER_COUNTRY = difference("Different countries", 0)
OTHER_REGION = difference("Different regions", 0)
OTHER_SUITE = difference("Different suites or floors", 0)

#: `names_conflict` compares these letter for letter, which is stricter than a scan.
_NAMES = (FIRST_NAME, LAST_NAME, COUPLE, scripts.WRITING, organizations.NAME, organizations.WRITING)
#: People move and change jobs, and anyone changes phones.
_CHANGING = (PHONE, addresses.HOME, addresses.HOME_PLACE, contacts.EMPLOYER, contacts.JOB)
_CHANGES = {OTHER_SUITE, *(level for field in _CHANGING for level in field.levels)}
#: A scan gives these some credit for the part that agrees. The other part still differs.
_PARTLY_DIFFERENT = {
    contacts.BIRTH_DATE_IN_PART,
    contacts.BIRTH_DATE_ALIKE,
    addresses.CITY_ONLY,
    addresses.CODE_ONLY,
    addresses.NEAR_POSTAL_CODE,
}
_NO_SUFFIX = GENERATION.value(Subject(""))
_MIDDLE_NAME_KEY = re.compile(r"(?:middle|additional)[ _-]?(?:name|initial)", re.IGNORECASE)
_NUMBER_OR_LETTER = re.compile(r"\d+|\b[a-z]\b")
_PUNCTUATION = re.compile(r"[\W_]+")


def find(kind: RecordKind, row: Record, record: Record, *, same_file: bool, suffix_known: bool = True) -> str | None:
    """What, besides their names, says that these are two people or organizations. A blank says nothing.

    Two rows of the `same_file` were true at the same time, so a difference between them cannot be a change.
    """
    a, b = subject_of(row), subject_of(record)
    found = [*_seen_by_a_scan(kind, a, b, suffix_known), *_unseen_by_a_scan(kind, row, record, a, b)]
    if lasting := [level for level in found if level not in _CHANGES]:
        return lasting[0].reason
    if not set(EMAIL.value(a)).isdisjoint(EMAIL.value(b)):
        # A personal email outweighs any change. Two extensions at once are two desks that share a mailbox.
        return OTHER_EXTENSION.reason if same_file and OTHER_EXTENSION in found else None
    if found and (same_file or not _agreement_outweighs(kind, a, b)):
        return found[0].reason
    return None


def _seen_by_a_scan(kind: RecordKind, a: Subject, b: Subject, suffix_known: bool) -> Iterator[Level]:
    # Neither a bare email address nor a row of a file with no suffix column is "the one who is not Jr.".
    both_named = all(each.first_name or each.last_name or each.suffix for each in (a, b))
    has_generation = both_named and (suffix_known or GENERATION.value(a) != _NO_SUFFIX)
    for field in PROFILES[kind.name].fields:
        if field not in _NAMES and (field is not GENERATION or has_generation):
            level = _compare(field, a, b)
            if level and (level.review or level.differs or level.among_kin or level in _PARTLY_DIFFERENT):
                yield level


def _unseen_by_a_scan(kind: RecordKind, row: Record, record: Record, a: Subject, b: Subject) -> Iterator[Level]:
    middle_names = _compare(FIRST_NAME, _middle_name(row), _middle_name(record))
    if middle_names and middle_names.review:
        yield OTHER_MIDDLE_NAME
    if _have_other_employers(a, b):
        yield contacts.OTHER_EMPLOYER
    mine, theirs = (set(_NUMBER_OR_LETTER.findall((each.street or "").lower())) for each in (a, b))
    if mine - theirs and theirs - mine:
        yield OTHER_SUITE
    if kind is ORGANIZATION:
        if len({_country(row), _country(record)} - {None}) > 1:
            yield OTHER_COUNTRY
        regions = {_region(row), _region(record)} - {""}
        if len(regions) > 1 and not set.intersection(*({each, *_region_codes().get(each, ())} for each in regions)):
            yield OTHER_REGION


def _have_other_employers(a: Subject, b: Subject) -> bool:
    """A scan takes one email domain for one employer, but the companies of a group may share an address like info@."""
    return bool(a.organization_ids and b.organization_ids) and set(a.organization_ids).isdisjoint(b.organization_ids)


def _agreement_outweighs(kind: RecordKind, a: Subject, b: Subject) -> bool:
    """Whether a scan that has learned nothing of the workspace would think them one, too surely to need a review."""
    from onefold.duplicates.engine.scan import are_surely_one  # Most imports never need NumPy.

    if _have_other_employers(a, b):
        a, b = a._replace(emails=()), b._replace(emails=())
    return are_surely_one(PROFILES[kind.name], a, b)


def distinguishing_values(kind: RecordKind, row: Record) -> list[object]:
    """The values in which `find` could tell the row from another of its file."""
    subject = subject_of(row)
    has_personal_email = bool(EMAIL.value(subject))
    ignored = {*_NAMES, EMAIL, PHONE, *(_CHANGING if has_personal_email else ())}
    # A phone's last digits are the same whether or not its country was known.
    phones = [
        (phone.digits[-LOCAL_DIGITS:], phone.extension)
        for phone in PHONE.value(subject)
        if phone.extension or not has_personal_email
    ]
    compared = [field.value(subject) for field in PROFILES[kind.name].fields if field not in ignored]
    rest = [_country(row), _region(row)] if kind is ORGANIZATION else [FIRST_NAME.value(_middle_name(row))]
    return [sorted(phones), *compared, *rest]


def names_conflict(row: Record, record: Record) -> bool:
    """A missing part of a name conflicts with nothing."""
    if whole_name(row) == whole_name(record):
        return False
    return any(folded(row[part]) != folded(record[part]) for part in NAME_FIELDS if row.get(part) and record[part])


def addresses_conflict(row: Record, record: Record) -> bool:
    """The stricter test for organizations that share nothing but a name: their addresses must agree to the letter."""
    given, known = row.get("address") or {}, record["address"] or {}
    return any(folded(text) != folded(known[part]) for part, text in given.items() if known.get(part))


def whole_name(fields: Record) -> str:
    return folded(fields.get("name") or f"{fields.get('first_name') or ''}{fields.get('last_name') or ''}")


def folded(text: str) -> str:
    """Without case, accents, spaces or punctuation. Other scripts stay as they are: 张 and 章 are both "Zhang"."""
    if not text.isascii():
        text = "".join(
            anyascii(letter) if letter < "\u0370" or "\u1e00" <= letter < "\u2070" else letter for letter in text
        )
    return _PUNCTUATION.sub("", text.casefold()) or text


def _compare(field: Field, a: Subject, b: Subject) -> Level | None:
    mine, theirs = field.value(a), field.value(b)
    # How many records hold a value sets the weight of an agreement, and no weights are needed here.
    return field.compare(mine, theirs, lambda _: 0)[0] if mine and theirs else None


def _middle_name(record: Record) -> Subject:
    """The middle name in the place of a first name, so that an initial or a nickname fits it."""
    custom = record.get("custom") or {}
    return Subject("", next((str(custom[key] or "") for key in filter(_MIDDLE_NAME_KEY.fullmatch, custom)), None))


def _country(record: Record) -> str | None:
    named = (record.get("address") or {}).get("country")
    return country_code(named[:MAX_KEYWORD_LENGTH]) if named else None


def _region(record: Record) -> str:
    return folded(((record.get("address") or {}).get("region") or "")[:MAX_KEYWORD_LENGTH])


@lru_cache(1)
def _region_codes() -> dict[str, list[str]]:
    """Both "oregon" and "usor" give "or"."""
    codes: dict[str, list[str]] = {}
    for region in pycountry.subdivisions:
        for spelling in region.name, region.code:
            codes.setdefault(folded(spelling), []).append(region.code.partition("-")[2].lower())
    return codes
