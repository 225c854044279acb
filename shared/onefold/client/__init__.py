"""The Python client of the HTTP API, which the commands use too. It imports none of the server.

`transport` sends requests and repeats them. `operations` adds a method for each endpoint, with the types of `types`;
both are generated. `client` adds waiting for a merge and the pull loop. `webhooks` is for a receiver, and needs no key.
"""

from onefold.client.client import Onefold
from onefold.client.errors import (
    ApiError,
    MergeFailedError,
    OnefoldError,
    UnreachableError,
    WaitTimeoutError,
    WebhookError,
)
from onefold.client.webhooks import verify_webhook

__all__ = [
    "ApiError",
    "MergeFailedError",
    "Onefold",
    "OnefoldError",
    "UnreachableError",
    "WaitTimeoutError",
    "WebhookError",
    "verify_webhook",
]
