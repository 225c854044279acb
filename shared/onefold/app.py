"""The entry point of every HTTP request, on AWS and on one machine. It passes each to the console or to the API."""

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from onefold.api import app as api
from onefold.ids import new_id
from onefold.logs import log
from onefold.runtime import Runtime
from onefold.web.payloads import Payload


class _Event(APIGatewayProxyEventV2):
    """Powertools would copy all the headers each time that one is read."""

    def __init__(self, payload: Payload) -> None:
        super().__init__(payload)
        self._headers = super().headers

    @property
    def headers(self) -> dict[str, str]:
        return self._headers


def handle(runtime: Runtime, payload: Payload) -> Payload:
    """Takes an API Gateway event, and returns its reply."""
    if public := runtime.settings.public_url:
        payload = payload | {"rawPath": public.own_path(payload["rawPath"])}
    event, request_id = _Event(payload), new_id("req")
    log.thread_safe_append_keys(correlation_id=request_id)  # On one machine, threads answer side by side.
    if event.raw_path in ("/", "/console") or event.raw_path.startswith("/console/"):
        from onefold.console import RequestHandler  # Imported late, so that the API starts without Jinja and the pages.

        reply = RequestHandler(runtime, event, request_id).answer()
    else:
        reply = api.answer(runtime, event, request_id)
    reply["headers"]["X-Request-Id"] = request_id
    return reply
