"""Makes a webhook's secret and signs its requests, as Standard Webhooks 1.0 defines them."""

import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable
from secrets import token_bytes

SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + b64encode(token_bytes(32)).decode()


def signed_headers(secrets: Iterable[str], id: str, body: bytes) -> dict[str, str]:
    """Signs with every secret, so that a receiver can switch to the new one at any time during a rotation."""
    keys = (b64decode(secret.removeprefix(SECRET_PREFIX)) for secret in secrets)
    timestamp = str(int(time.time()))
    content = f"{id}.{timestamp}.".encode() + body
    signatures = (f"v1,{b64encode(hmac.new(key, content, 'sha256').digest()).decode()}" for key in keys)
    return {"webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": " ".join(signatures)}
