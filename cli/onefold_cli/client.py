"""The HTTP API, as the client commands use it."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode, urlsplit

from pyreqwest.client import SyncClientBuilder
from pyreqwest.exceptions import BuilderError, RequestError

from onefold.jsontext import from_json, to_json
from onefold_cli.errors import CommandError
from onefold_cli.host.local import local_server

PAGE_SIZE = 1000
TIMEOUT = timedelta(seconds=120)
OUTAGE_SECONDS = 60
SHOWN_FIELD_ERRORS = 3


class ApiError(CommandError):
    """The API refused. A command that expects one refusal catches this and looks at `status` or `code`."""

    def __init__(self, status: int, body: bytes) -> None:
        try:
            self.problem: dict[str, Any] = dict(json.loads(body))
        except (ValueError, TypeError):  # A proxy's page, or some other server's.
            self.problem = {}
        self.status = status
        self.code: str = self.problem.get("code", "")
        detail = self.problem.get("detail") or f"The server answered with status {status}."
        errors = [error for error in self.problem.get("errors") or [] if error["message"] not in detail]
        fields = "; ".join(f"{error['field']}: {error['message']}" for error in errors[:SHOWN_FIELD_ERRORS])
        super().__init__(f"{detail} ({fields})" if fields else detail)


class UnreachableError(CommandError):
    """No answer came, so a request that changes something may or may not have been carried out."""


class Client:
    """Calls one server with one key. Paths start with `/v1`; query values of None are left out."""

    def __init__(self, url: str, key: str) -> None:
        self.url = url.rstrip("/")
        self.key = key
        builder = SyncClientBuilder().timeout(TIMEOUT).follow_redirects(False).user_agent("onefold-cli")
        if urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1"):
            builder = builder.no_proxy()
        self._http = builder.build()

    def get(self, path: str, **query: object) -> Any:
        return self._json("GET", path, None, query)

    def post(self, path: str, body: object = None, **query: object) -> Any:
        return self._json("POST", path, {} if body is None else body, query)

    def put(self, path: str, body: object) -> Any:
        return self._json("PUT", path, body, {})

    def patch(self, path: str, body: object) -> Any:
        return self._json("PATCH", path, body, {})

    def delete(self, path: str, **query: object) -> Any:
        return self._json("DELETE", path, None, query)

    def items(self, path: str, **query: object) -> Iterator[Any]:
        for page in self.pages(path, **query):
            yield from page["data"]

    def pages(self, path: str, **query: object) -> Iterator[Any]:
        query = {"limit": PAGE_SIZE} | query
        while True:
            page = self.get(path, **query)
            yield page
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]

    def watch(self, path: str, *, until: Callable[[Any], bool]) -> Iterator[Any]:
        """Polls the resource, and yields each answer until `until` holds for one. It retries through a short outage."""
        began = answered = time.monotonic()
        while True:
            asked = time.monotonic()
            try:
                resource = self.get(path)
            except (ApiError, UnreachableError) as error:
                is_temporary = isinstance(error, UnreachableError) or error.status in (429, 502, 503, 504)
                if not is_temporary or time.monotonic() - answered > OUTAGE_SECONDS:
                    raise
            else:
                answered = time.monotonic()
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

    def send(
        self,
        method: str,
        path: str,
        content: bytes | None = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        """Sends and returns raw bytes."""
        url = self.url + path
        if given := {name: value for name, value in (query or {}).items() if value is not None}:
            url += f"?{urlencode(given, doseq=True, errors='surrogateescape')}"
        try:
            request = self._http.request(method, url).headers(dict(headers or {})).bearer_auth(self.key)
            if content is not None:
                request = request.body_bytes(content)
            response = request.build().send()
            body = bytes(response.bytes())
        except (RequestError, BuilderError) as error:
            cause = (error.details.get("causes") or [{"message": error.message}])[-1]["message"]
            raise UnreachableError(f"There was no answer from {urlsplit(url).netloc}: {cause}.") from None
        if response.status >= 300:
            raise ApiError(response.status, body)
        return body

    def close(self) -> None:
        self._http.close()

    def _json(self, method: str, path: str, body: object, query: Mapping[str, object]) -> Any:
        try:
            content = None if body is None else to_json(body)
        except UnicodeEncodeError:
            raise CommandError("An argument is not valid UTF-8.") from None
        answer = self.send(method, path, content, query=query, headers={"Content-Type": "application/json"})
        try:
            return from_json(answer) if answer else None
        except ValueError:
            raise CommandError(f"{self.url} did not answer in JSON. Is it a Onefold server?") from None


@contextmanager
def connect() -> Iterator[Client]:
    """A client for ONEFOLD_URL and ONEFOLD_KEY, or else for the local server and its first workspace."""
    url, key = os.environ.get("ONEFOLD_URL", "").strip(), os.environ.get("ONEFOLD_KEY", "").strip()
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?", url):
        raise CommandError("ONEFOLD_URL must start with https:// or http://, and then name the server.")
    if not re.fullmatch(r"[!-~]*", key):
        raise CommandError("ONEFOLD_KEY holds characters that no key has. Was it copied whole?")
    if url and not key:
        raise CommandError("ONEFOLD_URL is set, so ONEFOLD_KEY must hold a key for that server.")
    with ExitStack() as stack:
        if not url:
            address = stack.enter_context(local_server())
            url, key = address.url, key or address.key
        yield stack.enter_context(closing(Client(url, key)))
