"""The entry point of every HTTP request, on AWS and on one machine. It passes each to the console or to the API."""

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.api import app as api
from onefold.errors import found
from onefold.ids import new_id
from onefold.logs import log
from onefold.runtime import Runtime
from onefold.web.payloads import Payload
from onefold.web.routing import ANY_METHOD, ANYONE, Router, Routes

routes = Routes(Router())


def handle(runtime: Runtime, payload: Payload) -> Payload:
    """Takes an API Gateway event, and returns its reply."""
    event, request_id = Event(payload), new_id("req")
    log.set_correlation_id(request_id)
    route, _ = found(routes.router.find(event.http_method, event.raw_path), "path", event.raw_path)
    reply: Payload = route.handler(runtime, event, request_id)
    reply["headers"]["X-Request-Id"] = request_id
    return reply


@routes.add(ANY_METHOD, "/", ANYONE)
@routes.add(ANY_METHOD, "/console", ANYONE)
@routes.add(ANY_METHOD, "/console/*", ANYONE)
def to_console(runtime: Runtime, event: Event, request_id: str) -> Payload:
    from onefold.console import RequestHandler  # Imported late, so that the API starts without Jinja and the pages.

    return RequestHandler(runtime, event, request_id).answer()


@routes.add(ANY_METHOD, "*", ANYONE)
def to_api(runtime: Runtime, event: Event, request_id: str) -> Payload:
    return api.answer(runtime, event, request_id)
