"""Answers one request to one endpoint: key, role, input, transaction, reply."""

import base64
from typing import Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Request

from onefold.api import bodies, replies
from onefold.api.routing import Endpoint
from onefold.errors import Conflict, TooLarge, Unauthenticated
from onefold.jsontext import to_json
from onefold.models import Input, parse
from onefold.runtime import Runtime
from onefold.workspaces import idempotency, keys

MAX_BODY_BYTES = 5 * 1024 * 1024
BODY_TOO_LARGE = f"The request's body is over the limit of {MAX_BODY_BYTES >> 20} MB."


def answer(
    runtime: Runtime, request: Request, request_id: str, endpoint: Endpoint, path: dict[str, str]
) -> Response[Any]:
    caller = _authenticate(runtime, request)
    caller.require(endpoint.roles)
    body = body_of(request)
    arguments = path | _inputs(endpoint, request, body) | ({"caller": caller} if "caller" in endpoint.types else {})
    idempotency_key = request.headers.get("idempotency-key") if endpoint.method == "POST" else None
    may_compress = replies.accepts_gzip(request.headers.get("accept-encoding", ""))
    if idempotency_key or may_use_secrets(endpoint.method, endpoint.roles):
        runtime.vault.load()

    with runtime.transaction(caller.workspace_id, caller.key_id, request_id) as tx:

        def work() -> str:
            return to_json(endpoint.handler(tx, **arguments)).decode()

        if not idempotency_key:
            return _response(endpoint, work(), may_compress)
        text, is_repeat = idempotency.once(tx, request.path, idempotency_key, body, work)
        return _repeated_response(endpoint, text) if is_repeat else _response(endpoint, text, may_compress)


def may_use_secrets(method: str, roles: keys.Roles) -> bool:
    """Only admins make or use a connection's secret, so other requests need not wait for the vault's key."""
    return method == "POST" and roles == keys.ADMINS


def body_of(request: Request) -> bytes:
    text = request.body or ""
    body = base64.b64decode(text) if request.is_base64_encoded else text.encode(errors="surrogatepass")
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge(BODY_TOO_LARGE)
    return body


def _authenticate(runtime: Runtime, request: Request) -> keys.Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a key in the header `Authorization: Bearer KEY`.")
    with runtime.transaction(autocommit=True) as tx:
        return keys.authenticate(tx, secret.strip())


def _inputs(endpoint: Endpoint, request: Request, body: bytes) -> dict[str, Any]:
    """Where an endpoint takes no query or no body, any field in one is unknown, and is refused like a misspelt one."""
    inputs: dict[str, Any] = {}
    if "query" in endpoint.types or request.query_string_parameters:
        inputs["query"] = parse(endpoint.types.get("query", Input), request.query_string_parameters)
    if "body" in endpoint.types or body:
        model = endpoint.types.get("body", Input)
        inputs["body"] = body if model is bytes else bodies.read(model, body)
    return {name: value for name, value in inputs.items() if name in endpoint.types}


def _response(endpoint: Endpoint, text: str, may_compress: bool) -> Response[Any]:
    if endpoint.status == 204:
        return Response(204, body="")
    body = replies.fitted(text, may_compress=may_compress)
    headers = {"Content-Encoding": "gzip"} if isinstance(body, bytes) else None
    return Response(endpoint.status, "application/json", body, headers)


def _repeated_response(endpoint: Endpoint, text: str) -> Response[Any]:
    """An answer that fits only in gzip was first sent so, and is again, whatever the repeat says that it accepts."""
    try:
        return _response(endpoint, text, may_compress=True)
    except TooLarge:  # Release 0.1 saved answers of any size.
        detail = f"This request was carried out, but its answer is {replies.OVER_THE_LIMIT}."
        raise Conflict(detail, code="answer_too_large") from None
