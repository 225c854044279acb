"""Makes a webhook's signing secret, in the form that Standard Webhooks 1.0 defines."""

import secrets
from base64 import b64encode

SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()
