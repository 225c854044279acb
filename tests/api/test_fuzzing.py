"""Schemathesis against the OpenAPI document. For a longer run, set FUZZ_EXAMPLES and FUZZ_SEED."""

import os
from http import HTTPStatus

import pytest
import schemathesis
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from onefold.api.routes import all_endpoints
from onefold.app import handle
from onefold_cli.host.gateway import event_of
from tests.support.receivers import Receiver
from tests.support.samples import Samples

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "6"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))
ENDPOINTS = all_endpoints()
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
AWS_DESTINATIONS = ("role_arn", "event_bus_arn")


def as_wsgi(runtime):
    def application(environ, start_response):
        headers = [
            (name.removeprefix("HTTP_").replace("_", "-").lower().encode(), value.encode("latin-1"))
            for name, value in environ.items()
            if name.startswith(("HTTP_", "CONTENT_"))
        ]
        path, _, query = environ["REQUEST_URI"].encode("latin-1").partition(b"?")
        query = query or environ["QUERY_STRING"].encode("latin-1")
        reply = handle(runtime, event_of(environ["REQUEST_METHOD"], path, query, headers, environ["wsgi.input"].read()))
        start_response(f"{reply['statusCode']} {HTTPStatus(reply['statusCode']).phrase}", [*reply["headers"].items()])
        return [reply["body"].encode()]

    return application


def blended(generated, sample, keep):
    """The sample, with some of the generated fields. Left whole, few generated bodies would name anything real."""
    if not (isinstance(generated, dict) and isinstance(sample, dict)):
        return generated
    return sample | {name: value for name, value in generated.items() if keep()}


def on_loopback(body, url):
    """No generated destination is ever stored, so none can be dialled."""
    if isinstance(body, bytes) and (b"url" in body or b"arn" in body):
        return b""
    if not isinstance(body, dict):
        return body
    return {name: url if name == "url" else value for name, value in body.items() if name not in AWS_DESTINATIONS}


def fuzz(operation, workspace, sample):
    headers = {"Authorization": f"Bearer {workspace.api.key}"}
    real = operation.Case(path_parameters=sample.path, **({} if sample.body is None else {"body": sample.body}))
    assert real.call_and_validate(headers=headers, checks=CHECKS).status_code == sample.endpoint.status

    @seed(SEED)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], derandomize=False)
    @given(st.one_of(operation.as_strategy(mode) for mode in GenerationMode), st.randoms(use_true_random=True))
    def check(case, random):
        if random.random() < 0.9:
            case.path_parameters = dict(sample.path)
        if random.random() < 0.7:
            case.body = blended(case.body, sample.body, keep=lambda: random.random() < 0.5)
        case.body = on_loopback(case.body, workspace.receiver.url)
        case.call_and_validate(headers=headers, checks=CHECKS)

    check()


@pytest.mark.parametrize("tag", sorted({endpoint.tag for endpoint in ENDPOINTS}))
def test_generated_requests_get_no_server_error_and_only_documented_answers(runtime, tag):
    schema = schemathesis.openapi.from_wsgi("/openapi.json", as_wsgi(runtime))
    with Receiver() as receiver:
        for endpoint in ENDPOINTS:
            if endpoint.tag == tag:
                workspace = Samples(runtime, receiver)
                fuzz(schema.find_operation_by_id(endpoint.name), workspace, workspace.request(endpoint))
