"""The form in which an admin chooses the fields that an installation receives. It both draws and reads it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from onefold.console.display import event_fields
from onefold.console.display.event_fields import Field
from onefold.console.requests import Fields
from onefold.deliveries.queue.narrowing import ALWAYS_GRANTED
from onefold.errors import Invalid
from onefold.event_types import catalog
from onefold.integrations import field_consent
from onefold.integrations.installations import Installation
from onefold.records.event_catalog import CATALOG
from onefold.runtime import Tx


@dataclass
class Grant:
    """What is accepted of one kind or event type."""

    name: str
    is_own: bool
    offered: list[str]
    always_sent: list[str]
    free_form: list[str]
    """The offered fields whose parts no schema lists, so that they must be typed."""
    stored: dict[str, list[str]] | None
    """Each entry in `accepted_fields`, with the boxes that it ticks. None if every field is accepted."""

    @property
    def ticked(self) -> list[str]:
        return list(dict.fromkeys(box for boxes in (self.stored or {}).values() for box in boxes))

    @property
    def boxes(self) -> list[str]:
        """A stored field that is not offered still gets a box, or saving would withdraw it."""
        return list(dict.fromkeys([*self.offered, *self.ticked]))

    def read(self, form: Fields) -> list[str] | None:
        """Only an explicit "all" lifts a limit. An entry whose boxes are all still ticked stays as it was stored."""
        choice = form[f"grant.{self.name}"]
        if choice == "all":
            return None
        if choice != "some":
            return None if self.stored is None else list(self.stored)
        ticked = form.all(f"fields.{self.name}")
        typed = [line.strip() for line in form[f"parts.{self.name}"].split("\n") if line.strip()]
        for part in typed:
            if whole := next((box for box in ticked if part.startswith(f"{box}.")), None):
                raise Invalid("parts", f"all of {whole} is ticked. Untick it to accept only {part}")
        chosen = dict.fromkeys([*ticked, *typed])
        kept = {entry: boxes for entry, boxes in (self.stored or {}).items() if chosen.keys() >= {*boxes}}
        covered = {box for boxes in kept.values() for box in boxes}
        return [*kept, *(field for field in chosen if field not in covered)]


def grants(tx: Tx, types: Sequence[str], installation: Installation | None = None) -> list[Grant]:
    """One for each kind or own type among these types, and for whatever else the installation has limited."""
    known = catalog.descriptions(tx)
    accepted = installation.accepted_fields if installation else {}
    in_force = field_consent.paths_in_force(tx, installation.id) if installation else {}
    names = dict.fromkeys([*(catalog.kind_of(tx, type) or type for type in types if type in known), *accepted])
    return [_grant(tx, name, known, accepted.get(name), in_force.get(name, [])) for name in names]


def read(form: Fields, drawn: Iterable[Grant]) -> dict[str, list[str]]:
    """The whole of `accepted_fields`."""
    return {grant.name: fields for grant in drawn if (fields := grant.read(form)) is not None}


def _grant(tx: Tx, name: str, types: Collection[str], accepted: list[str] | None, in_force: list[str]) -> Grant:
    type = name if name in types else f"{name}.created"
    is_own = not catalog.kind_of(tx, type)
    fields = []
    if type in types and not event_fields.why_unreadable(tx, type):
        fields = _smallest(event_fields.of(catalog.describe(tx, type)), is_own, type in CATALOG)
    always = ALWAYS_GRANTED | {"changed_fields"}
    offered = [each for each in fields if each.path.partition(".")[0] not in always]
    # An own type's object stands for the fields that it had when it was accepted, which may be fewer than it has now.
    parts = [path for path in in_force if not path.endswith(".")] if is_own else [each.path for each in offered]
    stored = {
        entry: [path for path in parts if f"{path}.".startswith(f"{entry}.")] or [entry] for entry in accepted or ()
    }
    takes_parts = is_own or type in CATALOG
    return Grant(
        name=name,
        is_own=is_own,
        offered=[each.path for each in offered],
        always_sent=[each.path for each in fields if each.path.partition(".")[0] in always - {"erased"}],
        free_form=[each.path for each in offered if takes_parts and each.is_free_form and "object" in each.holds],
        stored=None if accepted is None else stored,
    )


def _smallest(fields: list[Field], is_own: bool, is_built_in: bool) -> list[Field]:
    """The smallest parts that can be accepted. A record's list, an adopted column and a free-form object go whole."""
    chosen: list[Field] = []
    for field, following in zip(fields, [*fields[1:], None], strict=False):
        if chosen and field.path.startswith(f"{chosen[-1].path}."):
            continue
        has_parts = following is not None and following.path.startswith(f"{field.path}.")
        if not has_parts or (field.is_free_form if is_own else field.is_list or not is_built_in):
            chosen.append(field)
    return chosen
