"""Reads what a person types into a search: the start of words, a phone number, or an id of any system."""

import re
from contextlib import suppress

from anyascii import anyascii

from onefold.db.conditions import in_workspace, without_index
from onefold.records import id_sources, indexing
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx
from onefold.workspaces.service import get_workspace

_PHONE_NUMBER = re.compile(
    r"""(?:tel:)? (?P<number> [0-9+()\[\] ./-]+ )
        (?: [,;]?[ ]? (?:e[a-z]*|x|\#) [.:= ]* [0-9]* \)?          # "ext. 12", also while it is half typed
          | (?:(?<=[ (])|[,;]+[ ]?) [a-z]* [.:= ]* [0-9]+ \)?      # "Durchwahl 12", or ",,12"
          | (?<=\() [a-z ]+ \)?                                    # "(work)"
          | (?<=[0-9]{3}-) [a-z][a-z-]*                            # 1-800-FLOWERS
        )?""",
    re.IGNORECASE | re.VERBOSE,
)
# Chinese, Japanese and Korean put no space between a family name and a given name.
_UNSPACED_NAME = re.compile("[\u3005\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]{2,8}")


def words_query(text: str) -> str:
    """A tsquery for a word that starts with each word of the text. It is blank if the text has none."""
    text = text.strip().removeprefix("mailto:")
    readings = [text]
    if _UNSPACED_NAME.fullmatch(text):
        readings += (f"{text[:cut]} {text[cut:]}" for cut in range(1, len(text)))
    queries = (" & ".join(f"{word}:*" for word in indexing.words_in(each)) for each in readings)
    return " | ".join(filter(None, queries))


def search_query(tx: Tx, text: str) -> str:
    """A tsquery for records with those words, or with that phone number."""
    queries = [words_query(text)]
    if match := _PHONE_NUMBER.fullmatch(anyascii(text).strip()):
        queries += (f"{digits}:*" for digits in _spellings(match["number"], get_workspace(tx).default_country))
    return " | ".join(filter(None, queries))


def starts_an_id(kind: RecordKind, text: str) -> bool:
    return re.fullmatch(f"{kind.id_prefix}_[0-9a-z]*", text.strip()) is not None


def with_id(tx: Tx, kind: RecordKind, text: str, limit: int) -> list[str]:
    """The records whose id, or one of whose aliases, starts with the text; and those that have it as an external id."""
    text = text.strip()
    if starts_an_id(kind, text):
        starts = f"id >= %(id)s AND id < %(id)s || '~' AND {without_index(in_workspace())} ORDER BY id LIMIT %(limit)s"
        return tx.column(
            f"""(SELECT id FROM onefold.{kind.plural} WHERE {starts})
                UNION (SELECT record_id FROM onefold.aliases WHERE {starts})""",
            id=text,
            limit=limit,
        )
    terms = []
    for source in id_sources.known(tx):
        # The console shows "hubspot 101", and the API takes "hubspot:101".
        is_named = text[: len(source) + 1].casefold() in (f"{source.casefold()}{mark}" for mark in ": \t")
        for id in (text, text[len(source) + 1 :].strip()) if is_named else (text,):
            terms.append(indexing.external_id_term(source, id))
    return tx.column(
        "SELECT record_id FROM onefold.lookups WHERE key = ANY(%(keys)s::uuid[]) LIMIT %(limit)s",
        keys=list(indexing.terms_by_key(tx.workspace_id, kind, terms)),
        limit=limit,
    )


def _spellings(typed: str, country: str | None) -> list[str]:
    """The digits with which this number may have been indexed.

    An import stores a number in its international form, and the API stores it as it was given. An extension follows
    the number in the index, so the number alone finds it.
    """
    import phonenumbers  # Imported late, to keep cold starts short.

    digits = indexing.digits_in(typed)
    if not digits:
        return []
    # Italy and a few other countries keep the leading zero after their code.
    spellings = {digits, f"0{digits}", indexing.digits_in(typed.replace("(0)", ""))}
    for text, region in (typed, country), (re.sub("^00", "+", typed), None):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(text, region)
            if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
                code, national = number.country_code, phonenumbers.national_significant_number(number)
                at_home = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
                spellings |= {f"{code}{national}", f"{code}0{national}", *map(indexing.digits_in, (national, at_home))}
    return sorted(filter(None, spellings))
