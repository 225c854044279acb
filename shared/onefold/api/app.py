"""Finds the endpoint that a request is for, and turns any error into a problem document."""

import hmac

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold import health
from onefold.api import openapi, requests
from onefold.api.routing import API
from onefold.errors import NotFound, Unauthenticated
from onefold.runtime import Runtime
from onefold.web.payloads import Payload
from onefold.web.problems import MethodNotAllowed, problem_response
from onefold.web.responses import response
from onefold.web.routing import ANYONE, Router
from onefold.workspaces.keys import hash_of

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
    if found := public.find("GET" if method == "HEAD" else method, path):  # Uptime monitors send HEAD.
        return response(200, found[0].handler(runtime), requests.JSON_HEADERS)
    if (method, path) == ("GET", "/metrics") and (token := runtime.settings.metrics_token):
        return _metrics(runtime, event, token)
    if (allowed := API.methods_at(path)) and method not in allowed:
        raise MethodNotAllowed(f"This path takes {', '.join(allowed)}.", allowed=allowed)
    raise NotFound("path", ascii(path))


def _metrics(runtime: Runtime, event: Event, token: str) -> Payload:
    if not hmac.compare_digest(hash_of(requests.bearer_token(event)), hash_of(token.strip())):
        raise Unauthenticated("That is not the token for metrics.")
    from onefold import prometheus  # Imported late, so that the API starts without it.

    return response(200, prometheus.exposition(runtime), {"Content-Type": prometheus.MEDIA_TYPE})


@public.get("/health", ANYONE)
def check_health(runtime: Runtime) -> str:
    health.require_writable(runtime)
    return '{"status":"ok"}'


@public.get("/openapi.json", ANYONE)
def get_openapi_document(runtime: Runtime) -> str:
    return openapi.document(str(runtime.settings.public_url or "/"))
