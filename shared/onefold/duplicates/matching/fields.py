"""The terms in which contacts and organizations are described to the matcher."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple


class Subject(NamedTuple):
    """The parts of a record that matching reads, as they were typed."""

    id: str
    first_name: str | None = None
    last_name: str | None = None
    name: str | None = None
    birth_date: str | None = None
    job_title: str | None = None
    street: str | None = None
    city: str | None = None
    postal_code: str | None = None
    emails: tuple[str, ...] = ()
    phones: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    organization_ids: tuple[str, ...] = ()
    suffix: str | None = None


@dataclass(frozen=True, eq=False)
class Level:
    """One way in which two values can compare, such as "the same" or "a typo apart"."""

    reason: str
    #: How often duplicates compare this way, until the workspace shows otherwise.
    prior: float
    #: How often two strangers share a value of this sort, until the workspace shows how common this one is.
    typical: float = 1.0
    #: How many values are this close to a given one: a date has dozens of neighbours one typo away.
    spread: float = 1.0
    #: The least chance that strangers compare this way, however rare the values.
    floor: float = 0.0
    #: The most that learning may raise `prior` to, so that a workspace full of branches cannot teach otherwise.
    ceiling: float = 1.0
    #: The least that learning may lower it to, where blanks would make the level seem rarer than it is.
    least: float = 0.0
    #: How often related records compare this way, where that is more often than duplicates do.
    among_kin: float = 0.0
    #: An initial fits many names, so it is heard only when there is no full name to compare.
    vague: bool = False
    #: This is how twins or branches differ, so a person must look before such a group is merged.
    review: bool = False
    #: The values contradict each other.
    differs: bool = False


def difference(reason: str, prior: float, ceiling: float = 1.0, *, review: bool = False) -> Level:
    """The level at which values have nothing in common, as most strangers' do."""
    return Level(reason, prior, floor=1.0, ceiling=ceiling, review=review, differs=True)


#: How many records hold a key.
Holders = Callable[[str], int]
#: How two values compare (None: it says nothing), and the key that they share, whose rarity sets the weight.
Comparison = tuple[Level | None, str]


@dataclass(frozen=True, eq=False)
class Field:
    """One kind of evidence."""

    name: str
    #: The attributes of a `Subject` that `clean` is given.
    reads: tuple[str, ...]
    #: Typed text to a hashable value, which is falsy when there is nothing to compare.
    clean: Callable[..., Any]
    #: The parts of a value that are counted across the workspace, and by which candidates are found.
    keys: Callable[[Any], Iterable[str]]
    compare: Callable[[Any, Any, Holders], Comparison]
    levels: tuple[Level, ...]
    #: A value as one string, for sorting and for a rough first look.
    gist: Callable[[Any], str] = str
    #: Whether sharing a key is reason enough to look at a pair.
    finds_candidates: bool = True
    #: Whether the many records that share some key are sorted by this field, to bring duplicates side by side.
    sorts: bool = False
    #: Whether a crowd can share one value, as an office shares an address.
    communal: bool = False
    #: Keys known to be common, even where a workspace is too small to show it.
    common: frozenset[str] = frozenset()
    #: The attributes to read in place of `reads` when first and last name were entered the wrong way round.
    swapped: tuple[str, ...] = ()

    def value(self, subject: Subject, *, swap: bool = False) -> Any:
        reads = self.swapped if swap and self.swapped else self.reads
        return self.clean(*(getattr(subject, attribute) for attribute in reads))


@dataclass(frozen=True, eq=False)
class Kin:
    """A way for two records to have much in common without being duplicates."""

    name: str
    #: Such pairs for each record, unless the workspace shows more.
    rate: float
    #: How likely they are to share each field as duplicates would. In other fields they are strangers.
    shares: Mapping[str, float]
    #: Whether such pairs multiply with the crowd: an office of 100 gives each member 99 colleagues, but no more twins.
    crowds: bool = False
    #: How the doubt that a pair's levels raise (1 for none) scales a crowd. Most kin are likelier the more there is.
    doubted: Callable[[Any], Any] = lambda doubt: doubt
    #: The wider kin that these are a few of. A workspace with no households has no great number of twins either.
    among: str | None = None
    #: The `shares` that vary by workspace, and are learned. Never a name or street, or kin would pass for duplicates.
    habits: tuple[str, ...] = ()


class Caution(NamedTuple):
    """Some kin compare just as duplicates may, and lose on the odds only by being fewer: too little to merge on.

    So a pair that shows any of the `signs` and none of the `proofs` is proposed, but a person must look at it.
    """

    reason: str
    signs: tuple[Level, ...]
    proofs: tuple[Level, ...]

    def applies_to(self, levels: Set[Level]) -> bool:
        return not levels.isdisjoint(self.signs) and levels.isdisjoint(self.proofs)


@dataclass(frozen=True, eq=False)
class Profile:
    """Everything that matching knows about one kind of record."""

    fields: tuple[Field, ...]
    kin: tuple[Kin, ...]
    #: Only the first that applies is given as a reason.
    cautions: tuple[Caution, ...]
    #: The field in which kin differ by nature, so that learning could mistake them for carelessly entered duplicates.
    name: Field
    #: Agreements that few kin have. Only pairs with one of them teach how often duplicates' names differ so.
    anchors: tuple[Level, ...]
    #: Differences that no kin explain. Only a workspace where whole values are wrongly entered has many of each.
    careless: tuple[Level, ...] = ()
    #: Differences that may be such wrong entries too, but that twins, or a parent and child, have by nature.
    careless_or_kin: tuple[Level, ...] = ()


def itself(value: str) -> tuple[str]:
    """The keys of a value that is its own only key."""
    return (value,)


def commoner(a: str, b: str, holders: Holders) -> str:
    """Of two spellings, the one that the other is probably a slip for."""
    return a if (holders(a), a) >= (holders(b), b) else b


def rarest(keys: Iterable[str], holders: Holders) -> str:
    return min(sorted(keys), key=holders)
