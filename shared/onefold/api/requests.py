"""Answers one request to an endpoint: checks the key and the role, reads the input, and runs the handler."""

import re
from typing import Any

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.api import bodies, record_ids
from onefold.errors import Conflict, TooLarge, Unauthenticated
from onefold.jsontext import to_json
from onefold.models import Input, parse
from onefold.runtime import Runtime
from onefold.web.payloads import Payload, request_body
from onefold.web.responses import OVER_THE_LIMIT, response
from onefold.web.routing import Existing, Route
from onefold.workspaces import idempotency, keys

JSON_HEADERS = {"Content-Type": "application/json"}

_EXISTING = "200 "  # It goes before the text of an answer, so that a saved answer keeps its status.
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)  # A weight of zero refuses it.


def answer(runtime: Runtime, event: Event, request_id: str, endpoint: Route, path: dict[str, str]) -> Payload:
    caller = _authenticate(runtime, event)
    caller.require(endpoint.roles)
    body = request_body(event.raw_event)
    arguments = path | _inputs(endpoint, event, body) | ({"caller": caller} if "caller" in endpoint.types else {})
    idempotency_key = event.headers.get("idempotency-key") if endpoint.method == "POST" else None
    may_compress = bool(_ACCEPTS_GZIP.search(event.headers.get("accept-encoding", "")))
    if idempotency_key or endpoint.may_use_secrets:
        runtime.vault.load()  # This may call AWS, which must not happen while a transaction holds locks.

    scope = caller.workspace_id, caller.key_id, request_id, caller.installation_id
    with runtime.transaction(*scope, autocommit=endpoint.autocommit) as tx:

        def work() -> str:
            result = endpoint.handler(tx, **record_ids.with_own_ids(tx, endpoint, arguments))
            return f"{_EXISTING if isinstance(result, Existing) else ''}{to_json(result).decode()}"

        if not idempotency_key:
            return _response(endpoint, work(), may_compress)
        if isinstance(given := arguments.get("body"), Input) and given.holds_secrets():
            body = runtime.vault.keyed_hash(body.hex()).encode()
        text, is_repeat = idempotency.once(tx, event.path, idempotency_key, body, work)
        return _repeated_response(endpoint, text) if is_repeat else _response(endpoint, text, may_compress)


def bearer_token(event: Event) -> str:
    scheme, _, secret = event.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a key in the header `Authorization: Bearer KEY`.")
    return secret.strip()


def _authenticate(runtime: Runtime, event: Event) -> keys.Caller:
    secret = bearer_token(event)
    with runtime.transaction(autocommit=True) as tx:
        return keys.authenticate(tx, secret)


def _inputs(endpoint: Route, event: Event, body: bytes) -> dict[str, Any]:
    """Where an endpoint takes no query or no body, any field in one is unknown, and is refused like a misspelt one."""
    inputs: dict[str, Any] = {}
    if "query" in endpoint.types or event.query_string_parameters:
        inputs["query"] = parse(endpoint.types.get("query", Input), event.query_string_parameters)
    if "body" in endpoint.types or body:
        model = endpoint.types.get("body", Input)
        inputs["body"] = body if model is bytes else bodies.read(model, body)
    return {name: value for name, value in inputs.items() if name in endpoint.types}


def _response(endpoint: Route, text: str, may_compress: bool) -> Payload:
    if endpoint.status == 204:
        return response(204, "", {})
    status = 200 if text.startswith(_EXISTING) else endpoint.status
    return response(status, text.removeprefix(_EXISTING), JSON_HEADERS, may_compress=may_compress)


def _repeated_response(endpoint: Route, text: str) -> Payload:
    """If the saved answer fits only in gzip, the first request accepted gzip, so the repeat is assumed to as well."""
    try:
        return _response(endpoint, text, may_compress=True)
    except TooLarge:  # Release 0.1 saved answers of any size.
        detail = f"This request was carried out, but its answer is {OVER_THE_LIMIT}."
        raise Conflict(detail, code="answer_too_large") from None
