"""Lambda's limit on an event and on a reply. The one-machine host keeps to it too."""

import json
from typing import Any

MAX_PAYLOAD_BYTES = 6 * 2**20

_ENVELOPE_BYTES = 64 * 1024  # For all but the body. API Gateway allows 10 KB of headers.
_LONGEST_ESCAPE = len(r"\u0001")


def payload_fits(payload: dict[str, Any]) -> bool:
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
