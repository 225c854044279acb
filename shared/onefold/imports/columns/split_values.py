"""Finds the columns that each hold one part of a birth date or of a phone number."""

import re
from collections.abc import Sequence

from onefold.duplicates.matching.vocabulary import word_set
from onefold.imports.columns.known_names import BIRTH_PARTS, normalized_name
from onefold.imports.columns.name_parts import ROLES, words_of
from onefold.imports.columns.samples import Samples
from onefold.imports.models import Column

_BIRTH = "dateofbirth|birthdate|birthday|birth|dob|bday|born|geburts|geburtsdatum|geboorte|naissance|nacimiento|b"
_UNITS = ("year|yr|yyyy|yy|y|jahr|jaar|annee|ano", "month|mon|mm|m|monat|maand|mois|mes", "day|dd|d|tag|dag|jour|dia")
_BIRTH_PARTS = {
    field: re.compile(rf"(?:{'|'.join(ROLES)}|your)?(?:(?:{_BIRTH})(?:{unit})|(?:{unit})(?:of|de)?(?:{_BIRTH}))c?")
    for field, unit in zip(BIRTH_PARTS, _UNITS, strict=True)
}
_PHONE_PARTS = {
    "phone_country": re.compile(
        r"\b(?:(?:calling|dial|dial+ing|isd|country) ?(?:code|prefix)|country|cc|isd|landervorwahl|indicatif)\b"
    ),
    "phone_area_code": re.compile(r"\b(?:(?:area|std|city) ?code|area|vorwahl|ddd|prefix)\b"),
    "phone_extension": re.compile(r"\b(?:extension|extn|ext|durchwahl)\b"),
}
_PHONE_WORDS = word_set("phone phones telephone telefon tel number no value")
_MEANS_A_PHONE = re.compile(r"phone|tel|mobil|cell|calling|dial|isd|area ?code|std|vorwahl|indicatif|ddd|ext|durchwahl")
_CALLING_CODE = re.compile(r"'?(?:\+|00)?[1-9]\d{0,2}(?:\.0)?")


def find_birth_parts(open_columns: Sequence[Column], samples: Samples) -> None:
    """`Birthday` beside `Birth Month` is the day of the month, unless its values are whole dates."""
    whole = next((column for column in open_columns if column.field == "birth_date"), None)
    parts = {
        field: column
        for column in reversed(open_columns)
        for field, pattern in _BIRTH_PARTS.items()
        if column.field == "custom" and pattern.fullmatch(normalized_name(column.name))
    }
    if year := parts.get("birth_year"):  # Thunderbird in French goes on with plain `Mois` and `Jour`.
        for column in open_columns:
            for field, unit in zip(BIRTH_PARTS[1:], _UNITS[1:], strict=True):
                if 0 < column.position - year.position < 3 and re.fullmatch(unit, normalized_name(column.name)):
                    parts.setdefault(field, column)
    if whole and samples.share(whole, lambda text: not re.fullmatch(r"\d\d?(?:\.0?)?", text)) > 0.5:
        if "birth_year" in parts and samples.share(whole, lambda text: re.search(r"\d{4}", text)) < 0.5:
            parts["birth_year"].field = "birth_year"
    elif "birth_month" in parts and (day := parts.get("birth_day", whole)):
        for field, column in (parts | {"birth_day": day}).items():
            column.field = field


def find_phone_parts(open_columns: Sequence[Column], columns: Sequence[Column], samples: Samples) -> None:
    found = []
    for column in open_columns:
        name = " ".join(words_of(column.name))
        field = next((field for field, pattern in _PHONE_PARTS.items() if pattern.search(name)), None)
        if field and column.field in ("custom", "country"):
            holds_calling_codes = samples.share(column, _CALLING_CODE.fullmatch) > 0.8
            if field == "phone_area_code" and samples.share(column, lambda text: text.startswith("+")) > 0.5:
                field = "phone_country"
            is_short = samples.share(column, lambda text: not re.fullmatch(r"\D{0,5}\d{1,6}(?:\.0|\))?", text)) < 0.5
            if (_MEANS_A_PHONE.search(name) and (is_short or field == "phone_country")) or (
                field == "phone_country" and holds_calling_codes and "code" in name
            ):
                found.append((column, field))
    if found and not any(column.field == "phones" for column in columns):
        for column in open_columns:
            if normalized_name(column.name) in ("number", "localnumber", "nationalnumber", "nummer", "numero"):
                column.field = "phones"
    phones = [column for column in columns if column.field == "phones"]
    for column, field in found:
        if any(_stem(column) in (_stem(phone), set()) for phone in phones):
            column.field = field


def phones_of(part: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns of phone numbers that the part belongs to: `Mobile Country Code` goes with `Mobile`."""
    phones = [column for column in columns if column.field == "phones"]
    if part.field == "phone_country" and not _stem(part):
        taken = [_stem(column) for column in columns if column.field == part.field and _stem(column)]
        return [phone for phone in phones if _stem(phone) not in taken]
    named_alike = [phone for phone in phones if _stem(phone) == _stem(part)]
    # An area code stands before its number, and an extension after it.
    ideal = part.position + (-0.5 if part.field == "phone_extension" else 0.5)
    return sorted(named_alike or phones, key=lambda phone: abs(phone.position - ideal))[:1]


def _stem(column: Column) -> set[str]:
    """The words that tell one of a file's phones from another."""
    name = " ".join(words_of(column.name))
    for pattern in _PHONE_PARTS.values():
        name = pattern.sub("", name)
    return set(name.split()) - _PHONE_WORDS
