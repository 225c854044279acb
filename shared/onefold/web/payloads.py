"""The limits on size: Onefold's on a request's body, and Lambda's on an event and on a reply.

A payload is an event or a reply in API Gateway's format 2.0. The one-machine host keeps to the same limits.
"""

import base64
import json
from typing import Any

from onefold.errors import TooLarge

MAX_PAYLOAD_BYTES = 6 * 2**20
MAX_BODY_BYTES = 5 * 2**20
BODY_TOO_LARGE = f"The request's body is over the limit of {MAX_BODY_BYTES >> 20} MB."

_ENVELOPE_BYTES = 64 * 1024  # Room for everything but the body. API Gateway allows 10 KB of headers.
_LONGEST_ESCAPE = len(r"\u0001")

Payload = dict[str, Any]


def body_of(payload: Payload) -> bytes:
    text: str = payload.get("body") or ""
    return base64.b64decode(text) if payload.get("isBase64Encoded") else text.encode(errors="surrogatepass")


def request_body(event: Payload) -> bytes:
    if len(body := body_of(event)) > MAX_BODY_BYTES:
        raise TooLarge(BODY_TOO_LARGE)
    return body


def payload_fits(payload: Payload) -> bool:
    """Whether Lambda would carry this event or reply."""
    return _is_small(payload.get("body") or "") or _size(payload) <= MAX_PAYLOAD_BYTES


def body_fits(body: str) -> bool:
    """Whether Lambda would carry a reply with this body, whatever its headers."""
    return _is_small(body) or _size(body) <= MAX_PAYLOAD_BYTES - _ENVELOPE_BYTES


def _is_small(body: str) -> bool:
    """Nearly every body would fit even if each character were escaped, and need not be measured."""
    return len(body) * _LONGEST_ESCAPE <= MAX_PAYLOAD_BYTES - _ENVELOPE_BYTES


def _size(value: Any) -> int:
    """Lambda counts JSON in UTF-8, so a body that is itself JSON has each quote and backslash escaped again."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="surrogatepass"))
