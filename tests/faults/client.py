"""A client as careful as the manual asks: it repeats a request, under one idempotency key, until it has an answer."""

import json
import time
from collections import Counter
from uuid import uuid4

from onefold.client import ApiError, Onefold, UnreachableError

PATIENCE_SECONDS = 120
PAUSE_SECONDS = 0.1


class PatientClient:
    """Threads may share one. `setbacks` counts the answers that made it try again."""

    def __init__(self, url, key):
        self._client = Onefold(url, key, retries=0)
        self.setbacks = Counter()

    def call(self, method, path, body=None):
        """The answer's JSON, or ApiError for a refusal."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Idempotency-Key": str(uuid4())}
        give_up = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < give_up:
            try:
                return json.loads(self._client.send(method, f"/v1{path}", content, headers=headers) or "null")
            except UnreachableError:
                self.setbacks["no answer"] += 1
            except ApiError as error:
                if error.status < 500:
                    raise
                self.setbacks[str(error.status)] += 1
            time.sleep(PAUSE_SECONDS)
        raise TimeoutError(f"{method} {path} had no answer in {PATIENCE_SECONDS} s.")
