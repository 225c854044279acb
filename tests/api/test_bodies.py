"""A wrong body costs little to refuse, whichever model reads it."""

from pydantic import BaseModel

from onefold.api.routes import all_endpoints


def schemas_within(schema):
    if isinstance(schema, dict):
        yield schema
    for each in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from schemas_within(each)


def test_every_list_and_dict_of_a_body_stops_at_its_first_error_or_is_a_short_list():
    models = {endpoint.types.get("body", bytes) for endpoint in all_endpoints()}
    checked = 0
    for model in (each for each in models if issubclass(each, BaseModel)):
        model.model_rebuild()
        for schema in schemas_within(dict(model.__pydantic_core_schema__)):
            if schema.get("type") in ("list", "dict"):
                is_short_list = schema["type"] == "list" and schema.get("max_length", 1000) <= 100
                assert schema.get("fail_fast") or is_short_list, model
                checked += 1
    assert checked > 30


def test_each_wrong_field_is_named_with_the_first_wrong_item_of_a_list(api):
    errors = api.post("/contacts", {"emails": ["a@example.com", 1, 2], "tags": [3]}, expect=422)["errors"]
    assert [error["field"] for error in errors] == ["emails.1", "tags.0"]
