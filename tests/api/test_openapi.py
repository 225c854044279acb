"""What must hold of the whole document, whatever endpoints are added. `tests/client/` generates clients from it."""

import json
import re
from pathlib import Path

import jsonschema_rs
import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from onefold.api import openapi
from onefold.api.openapi.json_schema import walk
from onefold.api.routes import all_endpoints
from onefold.records.event_catalog import CATALOG
from tests.imports.support import Importer
from tests.support import merges, tables
from tests.support.docs import examples
from tests.support.own_events import publish, subscribe_to_invoices
from tests.support.subscribers import Subscriber, deliver

DOCUMENT = json.loads(openapi.document())
SCHEMAS = DOCUMENT["components"]["schemas"]

# What only the workspace knows the form of. Give any other dict a model, or a form in `onefold.api.openapi`.
FREE_FORM = re.compile(
    r"""\w+\.custom | (EventType|Registration)\.schema | (NewEvent|OtherEvent|DeliveredOther)\.data
      | (Candidate|DroppedValue)\.value | (Field|Value)Change\.(before|after) | Move\.collapsed_examples
      | AuditEntry\.details""",
    re.VERBOSE,
)


def operation_of(endpoint):
    return DOCUMENT["paths"][endpoint.path.replace("<", "{").replace(">", "}")][endpoint.method.lower()]


def schemas_of(message):
    return [each["schema"] for each in message.get("content", {}).values()]


def reached_from(schemas):
    """The names of the schemas that these refer to, at any depth."""
    names, unread = set(), list(schemas)
    while unread:
        found = {part["$ref"].rpartition("/")[2] for part in walk(unread.pop()) if "$ref" in part} - names
        names |= found
        unread += [SCHEMAS[name] for name in found]
    return names


def bodies(*methods):
    operations = [operation_of(endpoint) for endpoint in all_endpoints() if endpoint.method in methods]
    return [schema for operation in operations for schema in schemas_of(operation.get("requestBody", {}))]


def is_untyped(schema):
    if schema.get("type") == "object":
        return "properties" not in schema and not isinstance(schema.get("additionalProperties"), dict)
    return not schema.keys() & {"type", "$ref", "anyOf", "oneOf", "enum", "const"}


def check(name, value):
    """The value has the schema's form, and no field that the schema leaves out."""
    schemas = json.loads(json.dumps(SCHEMAS))
    for schema in schemas.values():
        if "properties" in schema and "unevaluatedProperties" not in schema:
            schema.setdefault("additionalProperties", False)
    jsonschema_rs.validate({"$ref": f"#/components/schemas/{name}", "components": {"schemas": schemas}}, value)


def webhook_schema(type):
    [schema] = schemas_of(DOCUMENT["webhooks"][type]["post"]["requestBody"])
    return schema["$ref"].rpartition("/")[2]


def test_the_document_is_valid():
    assert [error.message for error in OpenAPIV31SpecValidator(DOCUMENT).iter_errors()] == []


def test_every_endpoint_has_a_named_type_for_its_body_and_its_answer():
    for endpoint in all_endpoints():
        operation = operation_of(endpoint)
        answers = schemas_of(operation["responses"][str(endpoint.status)])
        assert len(answers) == (endpoint.status != 204), endpoint.name
        for schema in (*answers, *schemas_of(operation.get("requestBody", {}))):
            assert "$ref" in schema or schema.get("format") == "binary", endpoint.name
        assert not any(is_untyped(each["schema"]) for each in operation["parameters"]), endpoint.name


def test_only_what_the_workspace_defines_is_untyped():
    places = {
        f"{name}.{field}".rstrip("."): part
        for name, schema in SCHEMAS.items()
        for field, part in schema.get("properties", {"": schema}).items()
    }
    untyped = [place for place, schema in places.items() if any(map(is_untyped, walk(schema)))]
    assert [place for place in untyped if not FREE_FORM.fullmatch(place)] == []


def test_each_schema_has_a_title_of_its_own_that_can_name_a_class():
    for name, schema in SCHEMAS.items():
        assert re.fullmatch("[A-Z][A-Za-z0-9]+", name)
        assert [part["title"] for part in walk(schema) if "title" in part] == [name]


def test_no_body_declares_a_default_that_a_generated_client_would_send_or_require():
    names = reached_from(bodies("POST", "PUT", "PATCH"))
    assert [name for name in names if any("default" in part for part in walk(SCHEMAS[name]))] == []


def test_creating_tells_its_defaults_and_editing_has_none():
    assert "(default: `16`)" in SCHEMAS["NewConnection"]["properties"]["max_in_flight"]["description"]
    for name in ("ContactEdit", "ContactUpsert", "ConnectionEdit", "OptionsInput"):
        assert "(default:" not in json.dumps(SCHEMAS[name])


def test_a_patch_needs_no_field_but_a_version():
    required = {
        field for name in reached_from(bodies("PATCH")) if "Edit" in name for field in SCHEMAS[name].get("required", ())
    }
    assert required == {"version", "options"}  # An import's edit holds nothing but its options, which are all optional.


def test_an_answer_may_gain_fields():
    answers = [schemas_of(operation_of(each)["responses"][str(each.status)]) for each in all_endpoints()]
    names = reached_from(schema for each in answers for schema in each) - reached_from([SCHEMAS["Filter"]])
    assert [name for name in names if SCHEMAS[name].get("additionalProperties") is False] == []


@pytest.mark.parametrize("fields", [{}, {"contact": ["address.city"], "organization": ["name"]}])
def test_every_event_that_is_sent_has_the_form_that_its_webhook_declares(api, runtime, receiver, fields):
    hook = Subscriber(api, receiver.url)
    for type in CATALOG.keys() - {"contact.created"}:
        hook.subscribe(type)
    api.patch(hook.installation_path, {"accepted_fields": fields})
    firm, other_firm = (api.organization(name="Acme", domains=[f"{n}.example.org"]) for n in "ab")
    merges.merge(api, firm, other_firm)
    ann = api.contact(first_name="Ann", organizations=[{"id": firm["id"]}], custom={"tier": 1.5})
    merges.merge(api, ann, api.contact(address={"city": "Oslo"}, external_ids=[{"source": "crm", "id": "1"}]))
    api.patch(f"/organizations/{firm['id']}", {"name": "Acme AS"})
    api.post(f"/contacts/{api.contact(first_name='Bo')['id']}/erase")
    api.post(f"{hook.connection_path}/test")
    deliver(runtime)
    sent = [request.event for request in receiver.requests]
    assert {event["type"] for event in sent} == DOCUMENT["webhooks"].keys() - {"other", "onefold.batch"}
    for event in sent:
        check(webhook_schema(event["type"]), event)
        assert not jsonschema_rs.is_valid(SCHEMAS["OtherEvent"], event)


def test_own_events_batches_and_pulled_pages_have_their_declared_forms(api, runtime, receiver):
    hook = subscribe_to_invoices(api, receiver.url)
    puller = Subscriber(api)
    Subscriber(api, f"{receiver.url}/batch", batch_size=5)
    publish(api)
    api.contact(first_name="Ann")
    deliver(runtime)
    sent = {request.path: request.event for request in receiver.requests}
    check(webhook_schema("other"), sent["/hook"])
    check(webhook_schema("onefold.batch"), sent["/hook/batch"])
    check("DeliveryWithEvent", api.get(f"/deliveries/{hook.deliveries()[0]['id']}"))
    check("PulledPage", page := puller.pull())
    check("DeliveredContactCreated", page["data"][0])


def test_a_plan_shows_its_records_in_the_form_of_their_kind(api, runtime, sql):
    for name, make in {"Contact": api.contact, "Organization": api.organization}.items():
        survivor, absorbed = make(tags=["a"]), make(address={"city": "Oslo"})
        plan = merges.plan(api, survivor, absorbed)
        check(f"Planned{name}", plan["result"])
        check(name, plan["participants"][1])
        merges.execute(api, plan)
        check(f"Recreated{name}", api.post("/recreations/plan", {"absorbed_id": absorbed["id"]})["record"])
    sql("CREATE TABLE customers (id int PRIMARY KEY, name text); INSERT INTO customers VALUES (1, 'Ann'), (2, 'Anne')")
    tables.adopt(api, "customers", name="customer", matched_as="contact")
    check("Plan", tables.plan_rows(api, 1, 2))


@pytest.mark.parametrize("name", ["google.csv", "hubspot.csv", "mailchimp_unsubscribed.csv", "branches-one-domain.csv"])
def test_a_previews_samples_have_their_declared_form(api, name):
    importer = Importer(api)
    path = importer.upload((Path(__file__).parents[1] / "imports" / "samples" / name).read_bytes())
    previewed = importer.finish(path, "preview")
    assert previewed["samples"]
    check("Import", previewed)


def test_the_manuals_filters_have_the_declared_form_and_a_wrong_one_has_not():
    check("Filter", json.loads(examples("deliveries.md", "json")[0]))
    check("Filter", {"field": "job_title", "op": "exists"})
    for wrong in ({"field": "job_title", "op": "like", "value": "a"}, {"all": []}, {"not": {"chnaged": "emails"}}):
        with pytest.raises(jsonschema_rs.ValidationError):
            check("Filter", wrong)
