"""The types that describe to the matcher how contacts and organizations are compared."""

from collections.abc import Callable, Collection, Iterable, Mapping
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
    #: Records that differ in this are never compared.
    tenant: str | None = None
    #: For each field that the workspace's matching rules name, its values.
    ruled: tuple[tuple[str, ...], ...] = ()
    #: Mr, Mrs or the like, where it is kept apart from the name.
    salutation: str | None = None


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
    #: Whether the level counts only when two groups have nothing fuller to compare. An initial fits many names.
    vague: bool = False
    #: This is how twins or branches differ, so a person must look before such a group is merged.
    review: bool = False
    #: The values contradict each other.
    differs: bool = False
    #: No group may hold both records, whatever else they share.
    forbids: bool = False


def difference(reason: str, prior: float, ceiling: float = 1.0, *, review: bool = False) -> Level:
    """The level at which values have nothing in common, as most strangers' do."""
    return Level(reason, prior, floor=1.0, ceiling=ceiling, review=review, differs=True)


#: How many records hold a key.
Holders = Callable[[str], int]
#: The level at which two values compare (None for no evidence), and their shared key, whose rarity sets the weight.
Comparison = tuple[Level | None, str]


def no_keys(_: Any) -> tuple[str, ...]:
    """For a field in which to agree says nothing."""
    return ()


@dataclass(frozen=True, eq=False)
class Field:
    """One kind of evidence."""

    name: str
    #: The attributes of a `Subject` that `clean` is given.
    reads: tuple[str, ...]
    #: Typed text to a hashable value, which is falsy when there is nothing to compare.
    clean: Callable[..., Any]
    compare: Callable[[Any, Any, Holders], Comparison]
    levels: tuple[Level, ...]
    #: The parts of a value that are counted across the workspace, and by which candidates are found.
    #: `compare` may ask about, and return, only the keys of its two values.
    keys: Callable[[Any], Collection[str]] = lambda value: (value,)
    #: Turns a value into one string, by which candidates are sorted and roughly scored.
    as_text: Callable[[Any], str] = str
    #: Whether sharing a key is reason enough to look at a pair.
    finds_candidates: bool = True
    #: Whether the many records that share some key are sorted by this field, to bring duplicates side by side.
    sorts: bool = False
    #: Whether many different records (a "crowd") can share one value, as an office shares an address.
    shareable: bool = False
    #: Keys known to be common, even where a workspace is too small to show it.
    common: frozenset[str] = frozenset()
    #: Parts of a key that are counted for `compare` to ask about, and that find no candidates.
    fragments: Callable[[str], Collection[str]] | None = None
    #: Levels (None for no evidence) that depend on the counts, and so are decided again once copies count as one.
    counted_levels: tuple[Level | None, ...] = ()
    #: Whether a key may stand for many values, as the first of January does for a whole year.
    is_rounded: Callable[[str], bool] | None = None
    #: The attributes to read in place of `reads` when first and last name were entered the wrong way round.
    swapped: tuple[str, ...] = ()

    @property
    def only_tells_apart(self) -> bool:
        return self.keys is no_keys

    def value(self, subject: Subject, *, swap: bool = False) -> Any:
        reads = self.swapped if swap and self.swapped else self.reads
        return self.clean(*(getattr(subject, attribute) for attribute in reads))


@dataclass(frozen=True, eq=False)
class Kin:
    """A kind of related records, such as twins or branches, that have much in common without being duplicates."""

    name: str
    #: The expected number of such pairs for each record, until learning finds the workspace's own.
    rate: float
    #: How likely they are to share each field as duplicates would. In other fields they are strangers.
    shares: Mapping[str, float]
    #: Whether such pairs multiply with the crowd: an office of 100 gives each member 99 colleagues, but no more twins.
    crowds: bool = False
    #: Turns a pair's `doubt` (1 for none) into a factor on the size of its crowd.
    doubted: Callable[[Any], Any] = lambda doubt: doubt
    #: The wider kind of kin that limits this one's rate: a workspace with no households has few twins either.
    among: str | None = None
    #: The fields whose `shares` are learned. Never a name or a street, or kin would be taken for duplicates.
    learned: tuple[str, ...] = ()


class Caution(NamedTuple):
    """A warning for pairs that could equally be kin, and score well only because such kin are rarer than duplicates.

    A pair that shows any of the `signs` and none of the `proofs` is proposed, but a person must review it.
    """

    reason: str
    signs: tuple[Level, ...]
    proofs: tuple[Level, ...]
    #: Whether a shared value is proof only if no one else has it. Twins may both use their mother's email.
    unshared: bool = False
    #: Whether a shared value is no proof if it may be rounded.
    exact: bool = False
    #: A sign counts only in a pair that also shows all of these.
    only_with: tuple[Level, ...] = ()


@dataclass(frozen=True, eq=False)
class Profile:
    """Everything that matching knows about one kind of record."""

    fields: tuple[Field, ...]
    kin: tuple[Kin, ...]
    #: Only the first that applies is given as a reason.
    cautions: tuple[Caution, ...]
    #: The name field. Kin often differ in it, so learning must not take every such difference for an entry error.
    name: Field
    #: Agreements that few kin have. Only these "anchored" pairs teach how often the names of duplicates differ.
    anchors: tuple[Level, ...]
    #: Differences that no kin explain, so their rate measures how often whole values are entered wrongly.
    entry_errors: tuple[Level, ...] = ()
    #: Differences that may be entry errors too, but that are normal between twins, or a parent and child.
    entry_errors_or_kin: tuple[Level, ...] = ()
    #: The fields in which records of one group must agree, unless they are blank.
    must_agree: tuple[Field, ...] = ()
    #: Those that must agree too, and to share which is strong evidence.
    identifiers: tuple[Field, ...] = ()


def commoner(a: str, b: str, holders: Holders) -> str:
    """The more common of two spellings. The other is probably a typo for it."""
    return a if (holders(a), a) >= (holders(b), b) else b


def rarest(keys: Iterable[str], holders: Holders) -> str:
    return min(sorted(keys), key=holders)
