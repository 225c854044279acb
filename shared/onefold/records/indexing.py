"""What a record can be found by.

A term is an exact value with its type, such as `email:ann@example.com`; the `lookups` table leads from its hash to the
record. The words of a record's name, emails and phones go in its `search` column, for searching by their first letters.
"""

import hashlib
import re
from collections.abc import Iterable
from functools import cache

from anyascii import anyascii

from onefold.records import salesforce_ids, values
from onefold.records.kinds import RecordKind
from onefold.records.models import Record

MAX_WORD_LENGTH = 40

_WORD = re.compile(rf"([a-z0-9]{{1,{MAX_WORD_LENGTH}}})[a-z0-9]*")
_SHORT_ID_TERM = re.compile(r'(id:.*,")([A-Za-z0-9]{15})("])')
_NOT_A_DIGIT = re.compile(r"[^0-9]")
_AFTER_APOSTROPHE = re.compile(rf"'([a-z0-9]{{2,{MAX_WORD_LENGTH}}})")


def email_term(email: str) -> str:
    return f"email:{email.strip().lower()}"


def domain_term(domain: str) -> str:
    return f"domain:{values.domain_identity(domain.strip().lower())}"


def name_term(name: str) -> str:
    return f"name:{values.name_identity(name)}"


def external_id_term(source: str, id: str) -> str:
    return f"id:{values.external_id_identity({'source': source, 'id': id})}"


def terms_of(record: Record) -> set[str]:
    terms = {external_id_term(**each) for each in record["external_ids"]}
    terms.update(map(email_term, record.get("emails", ())), map(domain_term, record.get("domains", ())))
    if record.get("name"):
        terms.add(name_term(record["name"]))
    return terms


def lookup_key(workspace_id: str, kind: RecordKind, term: str) -> str:
    """A hash keeps the index narrow whatever the value's length."""
    return hashlib.blake2b(f"{workspace_id} {kind.name} {term}".encode(), digest_size=16).hexdigest()


def terms_by_key(workspace_id: str, kind: RecordKind, terms: Iterable[str]) -> dict[str, str]:
    """Every key under which these terms may be stored. Release 0.1 hashed a long Salesforce id as it was spelled."""
    by_key = {}
    for term in terms:
        by_key[lookup_key(workspace_id, kind, term)] = term
        if match := _SHORT_ID_TERM.fullmatch(term):
            by_key[lookup_key(workspace_id, kind, f"{match[1]}{salesforce_ids.long_form(match[2])}{match[3]}")] = term
    return by_key


def words_in(text: str) -> list[str]:
    """Plain lower-case words, so that "zoe odwyer" finds Zoë O'Dwyer."""
    return _WORD.findall(anyascii(text).lower().replace("'", ""))


def search_text(record: Record) -> str:
    """The words of the record's name, emails or domains, and phones."""
    words = words_in(" ".join((_name_of(record), *(record.get("emails") or record.get("domains") or ()))))
    for phone in record["phones"]:
        words += _dialled_forms(phone)
    return " ".join(words)


def search_column(record: Record) -> str:
    return " ".join((search_text(record), *_after_apostrophes(_name_of(record))))


def name_text(name: str) -> str:
    """The words by which a name alone is found."""
    return " ".join(words_in(name) + _after_apostrophes(name))


def _name_of(record: Record) -> str:
    return record.get("name") or f"{record.get('first_name') or ''} {record.get('last_name') or ''}"


def _after_apostrophes(name: str) -> list[str]:
    """So that "dwyer" finds O'Dwyer too."""
    plain = name if name.isascii() else anyascii(name)
    return _AFTER_APOSTROPHE.findall(plain.lower()) if "'" in plain else []


def _dialled_forms(phone: str) -> tuple[str, ...]:
    """An international number can be searched for with or without its country code."""
    digits = digits_in(phone)
    if phone.startswith("+") and (code := _calling_code(digits[:3])):
        return digits, digits[len(code) :]
    return (digits,)


@cache
def _calling_code(three_digits: str) -> str | None:
    """The country's code at the start of an international number. No code is the start of another."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    starts = (three_digits[:length] for length in (1, 2, 3))
    return next((start for start in starts if start and int(start) in COUNTRY_CODE_TO_REGION_CODE), None)


def digits_in(text: str) -> str:
    return _NOT_A_DIGIT.sub("", text).lstrip("0")[:MAX_WORD_LENGTH]
