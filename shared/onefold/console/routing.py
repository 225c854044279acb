"""The console's router, which the modules of `pages/` fill, and the links to its routes.

A handler is a function of the request and the path's parameters. Links name a route by its handler's name.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote, urlencode

from onefold.errors import found
from onefold.web.routing import PATH_PARAMETER, Route, Router

ROOT = "/console"
CONSOLE = Router(ROOT, valid_parameter=r"[A-Za-z0-9_.-]{1,80}")

_PUBLIC_PATH = ContextVar("public_path", default="")


@contextmanager
def links_under(public_path: str) -> Iterator[None]:
    """Links that this thread makes in the block start with the path under which a proxy serves Onefold."""
    token = _PUBLIC_PATH.set(public_path)
    try:
        yield
    finally:
        _PUBLIC_PATH.reset(token)


def public(path: str) -> str:
    """One of Onefold's own paths, as a browser must ask for it."""
    return _PUBLIC_PATH.get() + path


def find(method: str, path: str) -> tuple[Route, dict[str, str]]:
    """Unlike the API, the console answers HEAD, and allows a slash at the end of an address."""
    return found(CONSOLE.find("GET" if method == "HEAD" else method, path.removesuffix("/")), "page at", path)


def url(name: str, /, *ids: object, **query: Any) -> str:
    """The address of a route, with its path's parameters in order. Blank values stay out of the query."""
    remaining = iter(ids)
    path = PATH_PARAMETER.sub(lambda _: quote(str(next(remaining)), safe=""), CONSOLE.routes[name].path)
    return with_query(public(path), query)


def with_query(path: str, query: dict[str, Any]) -> str:
    text = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{path}?{text}" if text else path
