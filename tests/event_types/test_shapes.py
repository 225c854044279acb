"""Undeclared fields and consent, in each way that a schema can describe an object inside the data."""

import pytest

from tests.support.own_events import INVOICE_PAID, register
from tests.support.subscribers import Subscriber, install, run_routing

TEXT = {"type": "string"}

# By name: a field's schema around that of an object, and its value around that object.
SHAPES = {
    "map": (lambda it: {"type": "object", "additionalProperties": it}, lambda it: {"nok": it}),
    "map by pattern": (lambda it: {"patternProperties": {"^n": it}}, lambda it: {"nok": it}),
    "map of lists": (lambda it: {"additionalProperties": {"items": it}}, lambda it: {"nok": [it]}),
    "map with a field": (
        lambda it: {"properties": {"meta": {"properties": {"by": TEXT}}}, "additionalProperties": it},
        lambda it: {"meta": {"by": "Åse"}, "nok": it},
    ),
    "tuple": (lambda it: {"type": "array", "prefixItems": [TEXT, it]}, lambda it: ["nok", it]),
    "described": (lambda it: {"allOf": [it, {"description": "A price"}]}, lambda it: it),
    "overlaid": (
        lambda it: {"allOf": [{"properties": {"price": it}}, {"properties": {"price": {"type": "object"}}}]},
        lambda it: {"price": it},
    ),
    "or a constant": (lambda it: {"anyOf": [it, {"enum": [""]}]}, lambda it: it),
}


def price(*fields):
    return {"type": "object", "properties": dict.fromkeys(fields, TEXT)}


def declare(api, field):
    register(api, schema={"properties": {"it": field}})


def send(api, value, expect=201):
    return api.post("/events", {"type": INVOICE_PAID, "subject": "a", "data": {"it": value}}, expect=expect)


def granted(api, *fields):
    installation = install(api, [INVOICE_PAID])
    api.patch(f"/installations/{installation['id']}", {"accepted_fields": {INVOICE_PAID: fields}})
    return Subscriber(api, None, INVOICE_PAID, installation=installation)


def received(puller):
    run_routing(puller.api.runtime)
    return [each["data"]["it"] for each in puller.pull()["data"]]


@pytest.mark.parametrize(("schema", "value"), SHAPES.values(), ids=SHAPES)
def test_a_field_is_refused_until_it_is_declared_and_then_is_not_granted(api, schema, value):
    declare(api, schema(price("net")))
    puller = granted(api, "it")
    assert "cost: is not a field" in send(api, value({"net": "5", "cost": "3"}), expect=422)["detail"]

    declare(api, schema(price("net", "cost")))
    send(api, value({"net": "5", "cost": "3"}))
    assert received(puller) == [value({"net": "5"})]


def test_an_object_inside_a_free_form_one_takes_only_its_own_fields(api):
    declare(api, {"properties": {"price": price("net")}, "additionalProperties": True})
    send(api, {"price": {"net": "5"}, "other": {"cost": "3"}})
    send(api, {"price": {"cost": "3"}}, expect=422)


def test_an_object_with_no_fields_yet_is_granted_none(api):
    declare(api, price())
    puller = granted(api, "it")
    declare(api, price("cost"))
    send(api, {"cost": "3"})
    assert received(puller) == [{}]


def test_a_field_that_is_an_id_or_an_object_arrives_as_either_if_it_was_granted_whole(api):
    declare(api, {"anyOf": [TEXT, price("net", "cost")]})
    whole, part = granted(api, "it"), granted(api, "it.net")
    for value in "price_1", {"net": "5", "cost": "3"}:
        send(api, value)
    assert (received(whole), received(part)) == (["price_1", {"net": "5", "cost": "3"}], [None, {"net": "5"}])


def test_a_maps_grant_can_be_narrowed_to_one_key(api):
    declare(api, {"additionalProperties": price("net", "cost")})
    puller = granted(api, "it.*.net")
    send(api, {"nok": {"net": "5", "cost": "3"}, "eur": {"net": "1"}})
    assert received(puller) == [{"nok": {"net": "5"}, "eur": {"net": "1"}}]
    api.patch(puller.installation_path, {"accepted_fields": {INVOICE_PAID: ["it.nok"]}})
    assert received(puller) == [{"nok": {"net": "5"}}]


def test_the_outermost_object_may_be_put_together_with_all_of(api):
    register(api, schema={"allOf": [{"properties": {"it": TEXT}}, {"required": ["it"]}]})
    send(api, "text")
