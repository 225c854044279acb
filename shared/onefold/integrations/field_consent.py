"""Consent by field: saves the `accepted_fields` of an installation. `queue.narrowing` applies them to deliveries."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field

from onefold import sources
from onefold.db import Row
from onefold.deliveries.queue import grants, rereads
from onefold.deliveries.queue.grants import Paths
from onefold.errors import Invalid
from onefold.event_types import catalog, schemas
from onefold.event_types.catalog import EventType, TypeName
from onefold.events import commit_order
from onefold.integrations import history
from onefold.records.event_catalog import CATALOG
from onefold.runtime import Runtime, Tx
from onefold.workspaces import idempotency

_FieldNames = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=300)]],
    Field(max_length=1000, fail_fast=True),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]
AcceptedFields = Annotated[
    dict[TypeName, _FieldNames],
    Field(
        max_length=100,
        description="By kind or event type, the only fields that it receives. One that is not named is granted whole",
        examples=[{"contact": ["first_name", "custom.tier"]}],
    ),
]

PathsByType = dict[str, list[str]]


def grant_first(tx: Tx, installation_id: str, accepted: dict[str, list[str]]) -> None:
    if accepted:
        _save(tx, installation_id, 0, accepted, _paths_by_type(tx, accepted, {}, {}))


def paths_in_force(tx: Tx, id: str) -> PathsByType:
    """What the installation's `accepted_fields` come to. A type that is granted whole is left out."""
    last = "SELECT paths FROM onefold.field_grants WHERE installation_id = %(id)s ORDER BY since_seq DESC LIMIT 1"
    return tx.value(last, id=id) or {}


def change(tx: Tx, before: Row, accepted: dict[str, list[str]], subscriptions: Sequence[Row]) -> None:
    """The caller has locked the installation, routing and these subscriptions, which are all of the installation's."""
    id = before["id"]
    old = paths_in_force(tx, id)
    new = _paths_by_type(tx, accepted, before["accepted_fields"], old)
    _save(tx, id, commit_order.add_watermark(tx), accepted, new)
    if added := _missing_from(old, new):
        history.record(
            tx, id, "installation.fields_accepted", id, fields=added, accepted_fields=accepted, widening=True
        )
    if removed := _missing_from(new, old):
        history.record(tx, id, "installation.fields_withdrawn", id, fields=removed, accepted_fields=accepted)
        idempotency.forget_answers_about_deliveries(tx, [each["id"] for each in subscriptions])
        rereads.request(tx)
        tx.after_commit(partial(_wait_for_workers, tx.runtime, id))


def _save(tx: Tx, id: str, since_seq: int, accepted: dict[str, list[str]], paths: PathsByType) -> None:
    row = {"installation_id": id, "since_seq": since_seq, "accepted_fields": accepted, "paths": paths}
    tx.insert("field_grants", [row])


def _missing_from(granted: PathsByType, wanted: PathsByType) -> PathsByType:
    missing = {type: grants.missing_from(_paths(granted, type), _paths(wanted, type)) for type in granted}
    return {type: paths for type, paths in missing.items() if paths}


def _paths(by_type: PathsByType, type: str) -> Paths | None:
    return Paths(by_type[type]) if type in by_type else None


def _paths_by_type(
    tx: Tx, accepted: dict[str, list[str]], accepted_before: dict[str, list[str]], paths_before: PathsByType
) -> PathsByType:
    """A kind stands for its four types. If both a kind and one of its types are named, a field must be in both lists.

    What was already accepted is not checked again, since its column or its table may be gone.
    """
    known, kinds = catalog.descriptions(tx), sources.kinds(tx)
    by_type: PathsByType = {}
    for name, fields in accepted.items():
        if name not in (*known, *kinds, *accepted_before):
            message = f"is not an event type or a kind; the kinds are {', '.join(kinds)}"
            raise Invalid(f"accepted_fields.{name}", message)
        types = [name] if name in known or name in paths_before else [f"{name}.{verb}" for verb in catalog.VERBS]
        described = [catalog.describe(tx, type) for type in types if type in known]
        added = [field for field in fields if field not in accepted_before.get(name, ())]
        for field in added:
            _check_field(described, name, field, f"accepted_fields.{name}.{fields.index(field)}")
        paths = Paths(fields)
        if described and not described[0].kind:
            kept = [path for path in paths_before.get(name, ()) if grants.covers(paths.difference(added), path)]
            schema = described[0].plain_schema
            paths = Paths([*kept, *(path for field in added for path in _as_declared_now(schema, field.split(".")))])
        for type in types:
            by_type[type] = sorted(grants.in_common(_paths(by_type, type), paths) or ())
    return by_type


def _check_field(types: Sequence[EventType], name: str, field: str, place: str) -> None:
    if any(field in (schemas.declared_fields(each.plain_schema, []) or ()) for each in types):
        return
    having = next((each for each in types if each.has_field(field)), None)
    if not having:
        raise Invalid(place, f"{name} has no field {field[:80]!r}")
    # An update names what changed inside a contact's or an organization's objects, but not inside a list or a column.
    whole = field.partition(".")[0]
    if having.kind and (having.type not in CATALOG or any(each.is_list for each in having.types_of(whole))):
        raise Invalid(place, f"{whole!r} can only be accepted whole")


def _as_declared_now(schema: schemas.Schema, names: list[str]) -> list[str]:
    """An object of an own type stands for the fields that it has today, so that those added later are not granted.

    One that takes any field with any value stands for all that it may hold.
    """
    path = ".".join(names)
    steps = schemas.steps_from(schema, names)
    inner = [each for step in steps for each in _as_declared_now(schema, [*names, step])]
    is_map_of_objects = schemas.ANY_NAME in steps and f"{path}.{schemas.ANY_NAME}" not in inner
    if schemas.declared_fields(schema, names) is None and not is_map_of_objects:
        return [path]
    may_be_plain = any({*each.names} - {"object", "array", "null"} for each in schemas.types_at(schema, names))
    return [*inner, f"{path}.{grants.ITSELF}"] if may_be_plain or not inner else inner


def _wait_for_workers(runtime: Runtime, installation_id: str) -> None:
    """The request is answered only once no worker can send a field that it withdrew."""
    with runtime.transaction(autocommit=True) as tx:
        may_be_sending = tx.value(
            """SELECT true FROM onefold.connections c JOIN onefold.lines ON connection_id = c.id
               WHERE installation_id = %(id)s AND pushed AND due_at <= %(now)s LIMIT 1""",
            id=installation_id,
        )
    if may_be_sending:
        rereads.wait_for_workers()
