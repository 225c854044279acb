"""Sends requests to any path, repeats those that are safe to repeat, follows pages and polls."""

import math
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from pyreqwest.client import SyncClientBuilder
from pyreqwest.exceptions import BuilderError, RequestError

from onefold.client.errors import ApiError, OnefoldError, UnreachableError
from onefold.jsontext import from_json, to_json

PAGE_SIZE = 1000
OUTAGE_SECONDS = 60
FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 30

T = TypeVar("T")

_URL = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[^\s?#]*)?")


class Transport:
    """Paths start with `/v1`, and query values of None are left out."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = 3,
        timeout: float = 120,
        ca_file: str | Path | None = None,
    ) -> None:
        """`url`, `key` and `ca_file` default to ONEFOLD_URL, ONEFOLD_KEY and ONEFOLD_SERVER_CA.

        The authorities in the PEM file `ca_file` are trusted besides the system's. `timeout` is in seconds, a try.
        """
        self.url = (os.environ.get("ONEFOLD_URL", "") if url is None else url).strip().rstrip("/")
        self.key = (os.environ.get("ONEFOLD_KEY", "") if key is None else key).strip()
        self.retries = retries
        if not _URL.fullmatch(self.url):
            name = "ONEFOLD_URL" if url is None else "The URL"
            raise OnefoldError(f"{name} must start with https:// or http://, and then name the server.")
        name = "ONEFOLD_KEY" if key is None else "`key`"
        if not self.key:
            raise OnefoldError(f"{name} must hold a key for {self.url}.")
        if not re.fullmatch(r"[!-~]+", self.key):
            raise OnefoldError(f"{name} holds characters that no key has. Was it copied whole?")

        builder = SyncClientBuilder().timeout(timedelta(seconds=timeout)).follow_redirects(False).user_agent("onefold")
        if urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1"):
            builder = builder.no_proxy()
        if ca_file := ca_file or os.environ.get("ONEFOLD_SERVER_CA"):
            builder = builder.add_root_certificate_pem(_certificates_in(ca_file))
        self._http = builder.build()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, /, **query: object) -> Any:
        return self.request("GET", path, query=query)

    def post(self, path: str, body: object = None, /, **query: object) -> Any:
        return self.request("POST", path, body, query=query)

    def put(self, path: str, body: object, /) -> Any:
        return self.request("PUT", path, body)

    def patch(self, path: str, body: object, /) -> Any:
        return self.request("PATCH", path, body)

    def delete(self, path: str, /, **query: object) -> Any:
        return self.request("DELETE", path, query=query)

    def items(self, path: str, /, **query: object) -> Iterator[Any]:
        for page in self.pages(path, **query):
            yield from page["data"]

    def pages(self, path: str, /, **query: object) -> Iterator[Any]:
        query = {"limit": PAGE_SIZE} | query
        while True:
            page = self.get(path, **query)
            yield page
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]

    def watch(self, path: str, *, until: Callable[[Any], bool]) -> Iterator[Any]:
        """Polls the resource, and yields each answer until `until` holds for one. It retries through a short outage."""
        began = time.monotonic()
        while True:
            asked = time.monotonic()
            resource = through_outage(lambda: self.get(path))
            yield resource
            if until(resource):
                return
            # A costly answer, such as a batch's totals, is asked for less often: it competes with the work itself.
            waited, took = time.monotonic() - began, time.monotonic() - asked
            time.sleep(min(0.02 + max(waited / 50, min(30 * took, waited / 8)), 1))

    def wait(self, path: str, *, until: Callable[[Any], bool]) -> Any:
        """The resource, once `until` holds for it."""
        *_, resource = self.watch(path, until=until)
        return resource

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Sends the body as JSON, or as it is if it is bytes, and returns the answer's JSON."""
        headers = {"Content-Type": "application/octet-stream" if isinstance(body, bytes) else "application/json"}
        if idempotency_key is not None:
            if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", idempotency_key):
                raise OnefoldError("An idempotency key is printable ASCII, with no space at either end.")
            headers["Idempotency-Key"] = idempotency_key
        if body is None and method == "POST":
            body = {}
        content = body if body is None or isinstance(body, bytes) else _encoded(body)
        answer = self.send(method, path, content, query=query, headers=headers)
        try:
            return from_json(answer) if answer else None
        except ValueError:
            raise OnefoldError(f"{self.url} did not answer in JSON. Is it a Onefold server?") from None

    def send(
        self,
        method: str,
        path: str,
        content: bytes | None = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """Sends and returns raw bytes. Every try of a POST has the same idempotency key, so it is carried out once."""
        url = self.url + path
        if given := {name: value for name, value in (query or {}).items() if value is not None}:
            url += f"?{urlencode(given, doseq=True, errors='surrogateescape')}"
        headers = {name.lower(): value for name, value in (headers or {}).items()}
        if method == "POST" and self.retries:
            headers.setdefault("idempotency-key", os.urandom(16).hex())
        for retry in range(self.retries):
            try:
                return self._send_once(method, url, content, headers)
            except (ApiError, UnreachableError) as error:
                asked = error.retry_after if isinstance(error, ApiError) else 0
                if not _may_repeat(method, error) or asked > LONGEST_RETRY_SECONDS:
                    raise
                backoff = min(FIRST_RETRY_SECONDS * 2**retry, LONGEST_RETRY_SECONDS) * random.uniform(0.75, 1)
                time.sleep(max(asked, backoff))
        return self._send_once(method, url, content, headers)

    def _send_once(self, method: str, url: str, content: bytes | None, headers: dict[str, str]) -> bytes:
        try:
            request = self._http.request(method, url).headers(headers).bearer_auth(self.key)
            if content is not None:
                request = request.body_bytes(content)
            response = request.build().send()
            body = bytes(response.bytes())
        except (RequestError, BuilderError) as error:
            causes = [each["message"] for each in error.details.get("causes") or ()] or [error.message]
            # The class does not tell: a connection that closes after the request was sent is a ConnectError too.
            may_have_arrived = "client error (Connect)" not in causes
            message = f"There was no answer from {urlsplit(url).netloc}: {causes[-1]}."
            raise UnreachableError(message, may_have_arrived) from None
        if response.status >= 300:
            raise ApiError(response.status, body, response.get_header("retry-after") or "")
        return body


def fill(path: str, *ids: str) -> str:
    """Puts each id in the place of a `{}`, where a stray slash or question mark would name something else."""
    for id in ids:
        if id in ("", ".", ".."):  # A URL cannot hold these as a segment, however they are escaped.
            raise OnefoldError(f"{id!r} cannot be an id in a path.")
    return path.format(*(quote(str(id), safe="", errors="surrogateescape") for id in ids))


def through_outage(call: Callable[[], T]) -> T:
    """Repeats a call that is safe to repeat, for longer than a server takes to restart."""
    began = time.monotonic()
    while True:
        try:
            return call()
        except OnefoldError as error:
            waited = time.monotonic() - began
            if not error.is_temporary or waited > OUTAGE_SECONDS:
                raise
            time.sleep(min(0.02 + waited / 8, 1))


def _certificates_in(file: str | Path) -> bytes:
    """The HTTP library would take a file with no certificate in it, and then blame the server's."""
    import ssl  # Few callers have a private CA, and the others need not wait for this.

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
        return Path(file).read_bytes()
    except OSError as error:
        raise OnefoldError(f"{file} cannot be read as certificates in PEM: {error.strerror}.") from None


def _encoded(body: object) -> bytes:
    try:
        content = to_json(body)
    except UnicodeEncodeError:
        raise OnefoldError("An argument is not valid UTF-8.") from None
    if b"null" in content and _holds_nan(body):  # The encoder writes it as null, which would clear a stored value.
        raise OnefoldError("JSON cannot hold NaN or infinity. Give None for a value that is missing.")
    return content


def _holds_nan(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and not math.isfinite(value)


def _may_repeat(method: str, error: OnefoldError) -> bool:
    """A PATCH or a DELETE has no idempotency key, so it is repeated only if the server cannot have carried it out.

    Otherwise the repeat could undo someone else's edit, or be refused although the first try succeeded.
    """
    if method not in ("PATCH", "DELETE"):
        return error.is_temporary
    if isinstance(error, ApiError):
        return error.status == 429
    return isinstance(error, UnreachableError) and not error.may_have_arrived
