"""Registering the application's own event types, and how their schemas may change."""

import pytest
from pydantic import BaseModel

from onefold.errors import Refusal
from tests.support.own_events import INVOICE, INVOICE_PAID, publish, register, subscribe_to_invoices
from tests.support.subscribers import install
from tests.support.tables import adopt
from tests.support.trees import put


def test_an_own_type_stands_in_its_workspaces_catalog(api, stranger):
    registered = register(api)
    assert registered == {"type": INVOICE_PAID, "description": "It was paid.", "kind": None, "schema": INVOICE}
    listed = {each["type"]: each for each in api.items("/event-types")}
    assert (listed[INVOICE_PAID], listed["contact.created"]["kind"]) == (registered, "contact")
    stranger.get(f"/event-types/{INVOICE_PAID}", expect=404)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["properties", "currency"], {"type": "string"}),
        (["properties", "customer", "properties", "title"], {"type": "string"}),
        (["properties", "lines", "items", "properties", "count"], {"type": "integer"}),
        (["properties", "total", "description"], "With tax"),
        (["properties", "customer", "x-expandableFields"], ["name"]),
    ],
)
def test_a_schema_may_gain_optional_fields(api, place, value):
    register(api)
    assert register(api, schema=put(INVOICE, place, value))["schema"] == put(INVOICE, place, value)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["properties", "total", "type"], "string", "the type of data.total would change"),
        (["properties", "total", "type"], ["number", "null"], "the type of data.total would change"),
        (["properties", "total", "minimum"], 0, "the minimum of data.total would change"),
        (["properties", "customer", "properties"], {"name": {"type": "string"}}, "data.customer.iban would be removed"),
        (["properties", "lines", "items", "properties"], {"sku": {}}, "data.lines.cost would be removed"),
        (["properties", "extra", "properties"], {"a": {}}, "the properties of data.extra would change"),
        (["required"], [], "data.total would no longer be required"),
        (["required"], ["total", "note"], "data.note would become required"),
    ],
)
def test_any_other_change_is_refused(api, place, value, message):
    register(api)
    assert message in register(api, schema=put(INVOICE, place, value), expect=422)["detail"]
    assert api.get(f"/event-types/{INVOICE_PAID}")["schema"] == INVOICE


def doubling(levels, **last):
    definitions = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(levels)} | {str(levels): last}
    return {"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": definitions}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "objec"}, "schema.type: is not valid JSON Schema: a type is one of string, number"),
        ({"properties": {"a": {"type": "string", "nullable": True}}}, 'list "null" as a type'),
        ({"type": "array"}, "must be object"),
        ({"properties": {"a": 3}}, "schema.properties.a"),
        ({"properties": {"a": {"pattern": "(?=a)"}}}, "no lookaround"),
        ({"additionalProperties": {"type": "string"}}, "must name each field"),
        ({"properties": {"user": {}, "user.email": {}}}, "data has a field 'user.email'"),
        ({"properties": {"a": {"items": {"properties": {"*": {}}}}}}, "data.a has a field '*'"),
        ({"properties": {"erased": {}}}, "Onefold's own field"),
        ({"properties": {"changed_fields": {"type": "string"}}}, "must be an array"),
        ({"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}}, "itself"),
        (doubling(12), "more than the limit"),
        (doubling(9, description="x" * 600), "with each $ref written out, over the limit of 256 KB"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_with_the_reason(api, schema, message):
    assert message in register(api, schema=schema, expect=422)["detail"]


@pytest.mark.parametrize("keyword", ["$ref", "$schema", "$dynamicRef"])
def test_a_schema_makes_onefold_fetch_nothing(api, receiver, keyword):
    register(api, schema={"properties": {}, keyword: receiver.url}, expect=422)
    assert receiver.requests == []


def test_a_generated_schema_with_references_works_for_filters_and_checks(api):
    class Customer(BaseModel):
        name: str

    class Invoice(BaseModel):
        total: int
        customer: Customer | None = None

    register(api, schema=Invoice.model_json_schema())
    assert publish(api, customer=None) != publish(api, customer={"name": "Åse"})
    event = {"type": INVOICE_PAID, "subject": "a", "data": {"total": 1, "customer": {"name": "Åse", "age": 3}}}
    assert api.post("/events", event, expect=422)["errors"][0]["field"] == "data.customer.age"
    connection = api.post("/connections", {"installation_id": install(api, [INVOICE_PAID])["id"], "kind": "pull"})
    for field, status in ("customer.age", 422), ("customer.name", 201):
        filter = {"field": field, "op": "eq", "value": "Åse"}
        body = {"connection_id": connection["id"], "event_type": INVOICE_PAID, "filter": filter}
        api.post("/subscriptions", body, expect=status)


def test_own_types_and_kinds_cannot_take_each_others_names(api, sql):
    for type in "contact.created", "contact", "onefold.batch":
        register(api, type, expect=409)
    register(api, "invoice.created")
    sql("CREATE TABLE invoice (id int PRIMARY KEY, email text)")
    with pytest.raises(Refusal, match="The name invoice is taken"):
        adopt(api, "invoice")


def test_only_an_unused_type_can_be_removed(api):
    register(api, "invoice.payed")
    api.delete("/event-types/invoice.payed")
    api.get("/event-types/invoice.payed", expect=404)
    api.delete("/event-types/contact.created", expect=409)

    integration = subscribe_to_invoices(api).installation["integration_id"]
    assert integration in api.delete(f"/event-types/{INVOICE_PAID}", expect=409)["detail"]
    publish(api)
    api.patch(f"/integrations/{integration}", {"events": []})
    assert "has events" in api.delete(f"/event-types/{INVOICE_PAID}", expect=409)["detail"]


@pytest.mark.parametrize(
    "draft", ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"]
)
def test_a_format_is_not_checked_under_any_draft(api, draft):
    register(api, schema=put(INVOICE, ["properties", "note", "format"], "date-time") | {"$schema": draft})
    publish(api, note="2018-04-25 20:42:10")


def test_a_schema_may_be_large_once_its_references_are_written_out(api):
    register(api, schema=doubling(8, description="x" * 600))


def test_a_rule_beside_a_reference_adds_to_those_of_its_target(api):
    named = {"type": "object", "properties": {"name": {}}, "required": ["name"]}
    customer = {"$ref": "#/$defs/named", "properties": {"iban": {}}, "required": ["iban"]}
    register(api, schema={"properties": {"total": {}, "customer": customer}, "$defs": {"named": named}})
    publish(api, customer={"name": "Åse", "iban": "NO93"})
    event = {"type": INVOICE_PAID, "subject": "a", "data": {"customer": {"iban": "NO93"}}}
    assert "name" in api.post("/events", event, expect=422)["detail"]
