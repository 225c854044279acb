"""The API, and with it the console, as a function from an API Gateway event to its reply."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.typing import LambdaContext

from onefold.api import requests
from onefold.api.problems import MethodNotAllowed, problem_response
from onefold.api.routes import all_endpoints
from onefold.api.routing import Endpoint
from onefold.errors import NotFound
from onefold.ids import new_id
from onefold.logs import log
from onefold.runtime import Runtime

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def handle(runtime: Runtime, event: dict[str, Any]) -> dict[str, Any]:
    """Not safe between threads: the resolver keeps the current request in a class attribute. Use processes."""
    if event["rawPath"] in ("/", "/console") or event["rawPath"].startswith("/console/"):
        from onefold import console  # The API's cold start does not wait for Jinja and the pages.

        return console.handle(runtime, event)

    request_id = new_id("req")
    log.set_correlation_id(request_id)
    resolver = routing_table()
    resolver.context.update(runtime=runtime, request_id=request_id)
    reply = resolver.resolve(event, cast(LambdaContext, None))
    reply["headers"] = HEADERS | {"X-Request-Id": request_id} | reply["headers"]
    return reply


@cache
def routing_table() -> APIGatewayHttpResolver:
    resolver = APIGatewayHttpResolver()
    endpoints = all_endpoints()

    def serving(endpoint: Endpoint) -> Callable[..., Response[Any]]:
        return lambda **path: requests.answer(
            resolver.context["runtime"], resolver.current_event, resolver.context["request_id"], endpoint, path
        )

    for endpoint in endpoints:
        resolver.route(endpoint.path, endpoint.method)(serving(endpoint))

    @resolver.get("/health")
    def health() -> dict[str, str]:
        with resolver.context["runtime"].transaction() as tx:
            tx.ping()
        return {"status": "ok"}

    @resolver.get("/openapi.json")
    def openapi() -> Response[str]:
        from onefold.api.openapi import document

        return Response(200, "application/json", document())

    @resolver.not_found
    def unknown(_: Exception) -> Response[str]:
        path = resolver.current_event.path
        allowed = sorted(
            {each.method for each in endpoints if re.fullmatch(re.sub(r"<\w+>", "[^/]+", each.path), path)}
        )
        if allowed and resolver.current_event.http_method not in allowed:
            return problem_response(MethodNotAllowed(f"This path takes {', '.join(allowed)}.", allowed=allowed))
        return problem_response(NotFound("path", ascii(path)))

    resolver.exception_handler(Exception)(problem_response)
    return resolver
