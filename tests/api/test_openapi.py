import json

from onefold.api import openapi


def defaults_in(schema, document, path):
    """The path of each default in the schema, or in any that it refers to."""
    if isinstance(schema, list):
        for each in schema:
            yield from defaults_in(each, document, path)
    elif isinstance(schema, dict):
        for name, value in schema.items():
            if name == "default":
                yield path
            elif name == "$ref":
                yield from defaults_in(document["components"]["schemas"][value.rpartition("/")[2]], document, path)
            else:
                yield from defaults_in(value, document, f"{path}.{name}")


def defaults_in_bodies(*methods):
    document = json.loads(openapi.document())
    operations = [each for path in document["paths"].values() for method, each in path.items() if method in methods]
    assert operations
    return [path for each in operations for path in defaults_in(each.get("requestBody"), document, each["operationId"])]


def test_no_edit_declares_a_default_that_a_generated_client_would_send():
    assert defaults_in_bodies("patch", "put") == []


def test_creating_still_shows_its_defaults():
    assert any(path.startswith("create_connection") and "max_in_flight" in path for path in defaults_in_bodies("post"))


def test_no_two_schemas_share_a_title_which_a_generator_would_make_one_class_of():
    titles = [schema["title"] for schema in json.loads(openapi.document())["components"]["schemas"].values()]
    assert len(titles) == len(set(titles))
