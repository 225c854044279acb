"""Declares routes, and finds the one that a request is for.

Dispatch, the OpenAPI document, the console's links and buttons, and the access tests are all made from these
declarations. A router is filled while its modules are imported and holds nothing about any request, so threads can
share it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar, get_type_hints
from urllib.parse import unquote

from onefold.workspaces.keys import ADMINS, INTEGRATIONS, Roles

ANYONE = Roles()
"""The roles of a route that needs no key and no session."""

PATH_PARAMETER = re.compile(r"<(\w+)>")

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Existing(dict[str, Any]):
    """A handler's result, if the thing that the request would have created was there already."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    """`<name>` stands for one segment, which the handler gets as a parameter."""
    roles: Roles
    status: int
    tag: str
    """The route's heading in the API reference, or its entry in the console's navigation."""
    name: str
    handler: Callable[..., Any]
    types: dict[str, Any]
    """The type of each of the handler's parameters, and of "return"."""
    autocommit: bool = False
    """Saves two round trips, for a handler that writes nothing and uses no lock, setting or savepoint."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(PATH_PARAMETER.sub(r"(?P<\1>[^/]+)", re.escape(self.path)))

    @property
    def may_use_secrets(self) -> bool:
        """Few requests need to wait for the vault's key: those that use a connection's secrets, and a contact's upsert.

        That looks for the keyed hash of an erased person's id.
        """
        is_admins = self.method in ("POST", "PATCH") and self.roles - INTEGRATIONS == ADMINS
        return is_admins or self.name.startswith("upsert_contact")

    @property
    def may_find_existing(self) -> bool:
        """Whether the handler may return `Existing`, for which the status is 200 rather than 201."""
        return self.path.endswith("/upsert")


@dataclass(frozen=True)
class Router:
    """The routes under one prefix. Handlers are added with decorators such as `@routes.get("/keys", ADMINS)`."""

    prefix: str = ""
    valid_parameter: str = ".+"
    """The regular expression that a path's parameters must match."""
    tag: str = ""
    routes: dict[str, Route] = field(default_factory=dict)
    _by_shape: dict[tuple[str, int], list[Route]] = field(default_factory=dict)
    """The routes by their method and the number of segments in their path."""

    def section(self, tag: str) -> Self:
        """A router that adds to the same routes, and gives those that it adds this tag."""
        return replace(self, tag=tag)

    def find(self, method: str, path: str) -> tuple[Route, dict[str, str]] | None:
        """The first route declared that takes the request, and the path's parameters. They are decoded."""
        for route in self._by_shape.get((method, path.count("/")), ()):
            if match := route.pattern.fullmatch(path):
                parameters = {name: unquote(value) for name, value in match.groupdict().items()}
                if all(re.fullmatch(self.valid_parameter, each) for each in parameters.values()):
                    return route, parameters
        return None

    def methods_at(self, path: str) -> list[str]:
        return sorted({route.method for route in self.routes.values() if route.pattern.fullmatch(path)})

    def add(
        self,
        method: str,
        path: str,
        roles: Roles,
        *,
        status: int = 200,
        name: str = "",
        returns: Any = None,
        autocommit: bool = False,
        **types: Any,
    ) -> Callable[[Handler], Handler]:
        """`name`, `returns`, `body` and `query` override the function's own, for one that serves several models."""

        def declare(handler: Handler) -> Handler:
            hints = get_type_hints(handler) | types | ({"return": returns} if returns else {})
            route = Route(
                method,
                self.prefix + path,
                roles,
                status,
                self.tag,
                name or handler.__name__,
                handler,
                hints,
                autocommit,
            )
            assert route.name not in self.routes, f"Two routes are named {route.name}."
            self.routes[route.name] = route
            self._by_shape.setdefault((method, route.path.count("/")), []).append(route)
            return handler

        return declare

    def get(self, path: str, roles: Roles, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("GET", path, roles, **options)

    def post(self, path: str, roles: Roles, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("POST", path, roles, **options)

    def put(self, path: str, roles: Roles, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("PUT", path, roles, **options)

    def patch(self, path: str, roles: Roles, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("PATCH", path, roles, **options)

    def delete(self, path: str, roles: Roles, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("DELETE", path, roles, status=204, **options)
