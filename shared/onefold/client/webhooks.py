"""Verifies a webhook's request, and reads its deliveries."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from onefold.client.errors import OnefoldError, WebhookError
from onefold.jsontext import from_json

if TYPE_CHECKING:
    from onefold.client.types import DeliveredEvent

SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2,3}={0,2})?")


class Headers(Protocol):
    """A dict, or the headers of any web framework's request."""

    def items(self) -> Iterable[tuple[str, str]]: ...


def verify_webhook(body: bytes, headers: Headers, secret: str) -> list[DeliveredEvent]:
    """The request's deliveries, each with its `id`: one, or all those of a batch. Raises `WebhookError`.

    Pass the body's bytes as they came, since JSON that was parsed and written again has another signature.
    """
    from standardwebhooks import Webhook, WebhookVerificationError  # A program that only calls the API needs neither.

    if not SECRET.fullmatch(secret):
        raise OnefoldError("The secret must be the whsec_... that the connection was given.")
    named = {name.lower(): value for name, value in headers.items()}
    try:
        Webhook(secret).verify(body, named, json_parse=False)
        event = from_json(body)
    except (WebhookVerificationError, ValueError) as error:
        raise WebhookError(str(error)) from None
    return list(event["data"]) if event["type"] == "onefold.batch" else [{"id": named["webhook-id"]} | event]
