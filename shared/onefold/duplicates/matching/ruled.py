"""The fields that a workspace's matching rules add to a profile."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

from onefold.duplicates.matching.channels import MAX_VALUES
from onefold.duplicates.matching.fields import Comparison, Field, Holders, Level, Profile, no_keys
from onefold.duplicates.matching.text import words
from onefold.records.countries import country_identity, is_country_field

#: An identifier that more people or organizations hold is a placeholder, and counts as a blank.
MAX_HOLDERS = 4

Values = tuple[str, ...]

_PUNCTUATION = re.compile(r"[\W_]+")
_NO_IDENTIFIER = re.compile(r"0*|(.)\1{4,}|x+|na|null|nil|pending")


def with_rules(profile: Profile, must_agree: Sequence[str], identifiers: Sequence[str]) -> Profile:
    """A subject's `ruled` has the values of these fields, in this order."""
    if not (must_agree or identifiers):
        return profile
    agreeing = tuple(_must_agree(name, index) for index, name in enumerate(must_agree))
    identifying = tuple(_identifier(name, index) for index, name in enumerate(identifiers, len(must_agree)))
    proofs = tuple(field.levels[0] for field in identifying)
    return replace(
        profile,
        fields=profile.fields + agreeing + identifying,
        cautions=tuple(caution._replace(proofs=caution.proofs + proofs) for caution in profile.cautions),
        must_agree=agreeing,
        identifiers=identifying,
    )


def _must_agree(name: str, index: int) -> Field:
    other = _other(name)
    identity = country_identity if is_country_field(name) else str
    return Field(
        f"must_agree {name}",
        reads=("ruled",),
        clean=_cleaner(index, lambda text: identity(" ".join(text.split()))),
        keys=no_keys,
        compare=lambda a, b, _: (other if set(a).isdisjoint(b) else None, ""),
        levels=(other,),
        finds_candidates=False,
    )


def _identifier(name: str, index: int) -> Field:
    same, other = Level(f"Same {name.removeprefix('custom.')}", 0.99, floor=1e-9, least=0.9), _other(name)

    def compare(a: Values, b: Values, holders: Holders) -> Comparison:
        mine, theirs = ({each for each in values if holders(each) <= MAX_HOLDERS} for values in (a, b))
        if mine & theirs:
            return same, ""
        return (other if mine and theirs else None), ""

    return Field(
        f"identifier {name}",
        reads=("ruled",),
        clean=_cleaner(index, _clean_identifier),
        keys=tuple,
        compare=compare,
        levels=(same, other),
        as_text=min,
        shareable=True,
        counted_levels=(None,),
    )


def _other(name: str) -> Level:
    return Level(f"Different {name.removeprefix('custom.')}", 1e-9, floor=1, ceiling=1e-9, differs=True, forbids=True)


def _cleaner(index: int, clean: Callable[[str], str]) -> Callable[[tuple[Values, ...]], Values]:
    def cleaned(ruled: tuple[Values, ...]) -> Values:
        texts = (clean(unicodedata.normalize("NFKC", text).casefold()) for text in ruled[index][:MAX_VALUES])
        return tuple(sorted(set(filter(None, texts))))

    return cleaned


def _clean_identifier(text: str) -> str:
    """Without punctuation, or the leading zeros that spreadsheets drop. "N/A" and 999-99-9999 identify no one."""
    plain = _PUNCTUATION.sub("", text)
    return "" if not words(text) or _NO_IDENTIFIER.fullmatch(plain) else plain.lstrip("0")
