"""Takes an absorbed record's values out of a survivor. Nothing here touches the database.

A value leaves only if no other record brought it too, and nobody has changed it since.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from onefold.records import values
from onefold.records.field_times import CUSTOM
from onefold.records.models import Record
from onefold.sources.base import Source

_IDENTITIES: dict[str, Callable[[Any], Hashable]] = {
    "emails": str.lower,
    "tags": str.casefold,
    "domains": values.domain_identity,
    "external_ids": values.external_id_identity,
    "organizations": lambda link: link["id"],
}


def without(source: Source, survivor: Record, absorbed: Record, others: list[Record]) -> Record:
    """The survivor's fields as they would be if it had not absorbed that record. An opt-out never clears."""
    fields = {}
    for name in source.fields:
        rest = [other[name] for other in others]
        if name in source.opt_outs:
            fields[name] = survivor[name]
        elif name in source.lists:
            its_own = _is_among(name, absorbed[name])
            is_shared = _is_among(name, [item for items in rest for item in items])
            fields[name] = [item for item in survivor[name] if not its_own(item) or is_shared(item)]
        elif name == source.custom_field:
            fields[name] = dict(_custom_without(survivor[name], absorbed[name], rest))
        else:
            fields[name] = _value_without(survivor[name], absorbed[name], rest)
    if "organizations" in fields:
        fields["organizations"] = list(_with_earlier_roles(fields["organizations"], absorbed, others))
    return fields


def still_held(name: str, items: list[Any], survivor: Record) -> list[Any]:
    return list(filter(_is_among(name, survivor[name]), items))


def differences(before: Record, after: Record) -> Iterator[tuple[str, Any, Any]]:
    """The name of each field or custom key that changes, with both its values."""
    for name, value in after.items():
        if name == "custom":
            pairs = [(CUSTOM + key, old, value.get(key)) for key, old in before[name].items()]
        else:
            pairs = [(name, before[name], value)]
        yield from (each for each in pairs if not values.same(*each[1:]))


def _is_among(name: str, items: list[Any]) -> Callable[[Any], bool]:
    if name == "phones":  # Whether two spellings are one number depends on both.
        return lambda phone: phone in items or any(len(values.unique_phones([phone, each])) == 1 for each in items)
    identities = set(map(_IDENTITIES[name], items))
    return lambda item: _IDENTITIES[name](item) in identities


def _value_without(value: Any, absorbed: Any, others: list[Any]) -> Any:
    if (
        values.is_blank(absorbed)
        or not values.same(value, absorbed)
        or any(values.same(value, each) for each in others)
    ):
        return value
    return next((each for each in others if not values.is_blank(each)), None)


def _custom_without(custom: Record, absorbed: Record, others: list[Record]) -> Iterator[tuple[str, Any]]:
    for key, value in custom.items():
        earlier = _value_without(value, absorbed.get(key), [other.get(key) for other in others])
        if earlier is not None or value is None:
            yield key, earlier


def _with_earlier_roles(links: list[Record], absorbed: Record, others: list[Record]) -> Iterator[Record]:
    its_own, *rest = ({link["id"]: link["role"] for link in each["organizations"]} for each in (absorbed, *others))
    for link in links:
        id = link["id"]
        yield {"id": id, "role": _value_without(link["role"], its_own.get(id), [roles.get(id) for roles in rest])}
