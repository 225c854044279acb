"""Finds the endpoint that a request is for, and turns any error into a problem document."""

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.api import openapi, requests
from onefold.api.routing import API
from onefold.errors import NotFound
from onefold.runtime import Runtime
from onefold.web.payloads import Payload
from onefold.web.problems import MethodNotAllowed, problem_response
from onefold.web.responses import response
from onefold.web.routing import ANYONE, Router

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

public = Router()


def answer(runtime: Runtime, event: Event, request_id: str) -> Payload:
    try:
        reply = _dispatch(runtime, event, request_id)
    except Exception as error:
        reply = problem_response(error)
    return reply | {"headers": HEADERS | reply["headers"]}


def _dispatch(runtime: Runtime, event: Event, request_id: str) -> Payload:
    method, path = event.http_method, event.path
    if found := API.find(method, path):
        return requests.answer(runtime, event, request_id, *found)
    if found := public.find(method, path):
        return response(200, found[0].handler(runtime), requests.JSON_HEADERS)
    if (allowed := API.methods_at(path)) and method not in allowed:
        raise MethodNotAllowed(f"This path takes {', '.join(allowed)}.", allowed=allowed)
    raise NotFound("path", ascii(path))


@public.get("/health", ANYONE)
def check_health(runtime: Runtime) -> str:
    with runtime.transaction() as tx:
        tx.ping()
    return '{"status":"ok"}'


@public.get("/openapi.json", ANYONE)
def get_openapi_document(_: Runtime) -> str:
    return openapi.document()
