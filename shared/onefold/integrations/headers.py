"""Checks and stores the fixed headers of a webhook, such as a token. Only their names are ever shown."""

import json
import re
from collections.abc import Mapping

from onefold.errors import Invalid
from onefold.runtime import Tx
from onefold.vault import Vault

MAX_HEADERS = 20
MAX_NAME_LENGTH = 100
MAX_TOTAL_LENGTH = 8000  # Of all names and values. Common servers refuse a request with much more.

_NAME = re.compile(r"[0-9A-Za-z!#$%&'*+.^_`|~-]+")
_VALUE = re.compile(r"[ -~]+")
_OWN_PREFIX = "onefold-"
_RESERVED = {
    *("webhook-id", "webhook-timestamp", "webhook-signature"),
    *("host", "content-length", "content-type", "content-encoding", "transfer-encoding", "te", "trailer", "expect"),
    *("connection", "proxy-connection", "keep-alive", "upgrade", "http2-settings"),
    "accept-encoding",  # Answers are kept as they come, and a token could not be found in a compressed one.
}


def check(headers: Mapping[str, str]) -> None:
    """A refusal names the header, and never quotes its value."""
    if len(headers) > MAX_HEADERS:
        raise Invalid("headers", f"has more than the limit of {MAX_HEADERS} headers")
    seen: set[str] = set()
    length = 0
    for name, value in headers.items():
        field = f"headers.{name}"
        if not _NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
            raise Invalid(field, f"is not a header's name: use 1 to {MAX_NAME_LENGTH} letters, digits and hyphens")
        if name.lower() in _RESERVED or name.lower().startswith(_OWN_PREFIX):
            raise Invalid(field, "cannot be set, because Onefold decides it for each request")
        if name.lower() in seen:
            raise Invalid(field, "is given twice")
        if not _VALUE.fullmatch(value) or value != value.strip():
            raise Invalid(field, "needs a value of printable ASCII, with no line break and no space at either end")
        seen.add(name.lower())
        length += len(name) + len(value)
        if length > MAX_TOTAL_LENGTH:
            raise Invalid(field, f"takes the headers over the limit of {MAX_TOTAL_LENGTH:,} characters in all")


def replace(tx: Tx, connection_id: str, headers: Mapping[str, str]) -> None:
    """The caller has locked the connection's installation."""
    tx.run("DELETE FROM onefold.connection_headers WHERE connection_id = %(id)s", id=connection_id)
    if headers:
        sealed = tx.runtime.vault.seal(json.dumps(headers))
        tx.insert("connection_headers", [{"connection_id": connection_id, "names": list(headers), "sealed": sealed}])


def decrypt(vault: Vault, sealed: str | None) -> dict[str, str]:
    return dict(json.loads(vault.open(sealed))) if sealed else {}
