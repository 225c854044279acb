import json

import pytest

from onefold.api.routes import all_endpoints
from onefold.db import Database
from onefold.records import reads


def test_health_needs_no_key(api):
    assert api.with_key(None).request("GET", "/health").status == 200


def test_an_error_is_a_problem_document(api):
    reply = api.request("GET", "/v1/contacts/contact_none")
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.json.items() >= {"status": 404, "title": "Not Found", "code": "not_found"}.items()
    assert "contact_none" in reply.json["detail"]


def test_a_wrong_method_says_which_are_right(api):
    reply = api.request("PUT", "/v1/contacts")
    assert (reply.status, reply.headers["Allow"]) == (405, "GET, POST")
    assert api.request("GET", "/v1/nothing").json["code"] == "not_found"


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe\xfd", b"[]", b"[" * 100_000, b'{"custom": {"n": 1e999}}'])
def test_a_body_that_is_not_a_sound_json_object_is_refused(api, body):
    assert api.post("/contacts", body, expect=422)["errors"]


def test_a_body_over_the_limit_is_refused_naming_it(api):
    assert "5 MB" in api.post("/contacts", b" " * (5 * 1024 * 1024 + 1), expect=413)["detail"]


@pytest.mark.parametrize(
    "query", [{"limit": 0}, {"limit": 1001}, {"cursor": "\0"}, {"cursor": "mangled"}, {"emial": "a@example.com"}]
)
def test_a_bad_query_is_refused_naming_its_parameter(api, query):
    assert [error["field"] for error in api.get("/contacts", expect=422, **query)["errors"]] == list(query)


def test_an_unexpected_error_reaches_neither_the_caller_nor_the_log(api, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("ada@example.com")

    monkeypatch.setattr(reads, "list_records", fail)
    reply = api.request("GET", "/v1/contacts")
    (logged,) = caplog.records
    assert (reply.status, logged.error) == (500, "RuntimeError")
    assert "ada@" not in reply.text + repr(vars(logged))


def test_without_its_database_the_api_answers_503(api, runtime, tmp_path):
    working, runtime.database = runtime.database, Database(f"host={tmp_path}")
    assert api.request("GET", "/health").status == 503
    assert api.get("/contacts", expect=503)["code"] == "unavailable"
    runtime.database = working


def test_the_openapi_document_describes_every_endpoint_with_no_dangling_reference(api):
    text = api.with_key(None).request("GET", "/openapi.json").text
    document = json.loads(text)
    operations = [operation["operationId"] for path in document["paths"].values() for operation in path.values()]
    assert sorted(operations) == sorted({endpoint.name for endpoint in all_endpoints()})
    referenced = {part.split('"')[0] for part in text.split("#/components/schemas/")[1:]}
    assert referenced <= document["components"]["schemas"].keys()
    parameters = document["paths"]["/v1/contacts"]["get"]["parameters"]
    assert {"limit", "cursor", "q", "email"} <= {parameter["name"] for parameter in parameters}


def test_an_endpoint_that_takes_no_query_or_body_refuses_one_rather_than_act_without_it(api):
    ann = api.contact(first_name="Ann")
    path = f"/contacts/{ann['id']}"
    assert api.delete(f"{path}?version=7", expect=422)["errors"][0]["field"] == "version"
    assert api.post(f"{path}/erase", {"dry_run": True}, expect=422)["errors"][0]["field"] == "dry_run"
    assert api.get(path) == ann
