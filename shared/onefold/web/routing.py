"""Declares routes, and finds the one that a request is for.

Dispatch, the OpenAPI document, the console's links and buttons, and the access tests are all made from these
declarations. A router is filled while its modules are imported and holds nothing about any request, so threads can
share it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from onefold.workspaces.keys import ADMINS, Roles

ANY_METHOD = "*"
ANYONE = Roles()
"""The roles of a route that needs no key and no session."""

PATH_PARAMETER = re.compile(r"<(\w+)>")

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    """`<name>` stands for one segment, which the handler gets as a parameter, and `*` for all the rest."""
    roles: Roles
    status: int
    tag: str
    """The route's heading in the API reference, or its entry in the console's navigation."""
    name: str
    handler: Callable[..., Any]
    types: dict[str, Any]
    """The type of each of the handler's parameters, and of "return"."""

    @property
    def may_use_secrets(self) -> bool:
        """Only admins make or use a connection's secret, so other requests need not wait for the vault's key."""
        return self.method == "POST" and self.roles == ADMINS


class Router:
    """The routes under one prefix. A path's parameters must match the regular expression `valid_parameter`."""

    def __init__(self, prefix: str = "", valid_parameter: str = ".+") -> None:
        self.prefix = prefix
        self.routes: dict[str, Route] = {}
        self._patterns: list[tuple[re.Pattern[str], Route]] = []
        self._valid_parameter = re.compile(valid_parameter)

    def add(self, route: Route) -> None:
        pattern = PATH_PARAMETER.sub(r"(?P<\1>[^/]+)", re.escape(route.path)).replace(r"\*", "(?s:.*)")
        self._patterns.append((re.compile(pattern), route))
        self.routes[route.name] = route

    def find(self, method: str, path: str) -> tuple[Route, dict[str, str]] | None:
        """The first route declared that takes the request, and the path's parameters. They are not decoded."""
        for pattern, route in self._patterns:
            match = route.method in (method, ANY_METHOD) and pattern.fullmatch(path)
            if match and all(map(self._valid_parameter.fullmatch, match.groups())):
                return route, match.groupdict()
        return None

    def methods_at(self, path: str) -> list[str]:
        return sorted({route.method for pattern, route in self._patterns if pattern.fullmatch(path)})


@dataclass(frozen=True)
class Routes:
    """The decorators with which a module adds its handlers to a router, such as `@routes.get("/keys", ADMINS)`."""

    router: Router
    tag: str = ""

    def add(
        self,
        method: str,
        path: str,
        roles: Roles,
        *,
        status: int = 200,
        name: str = "",
        returns: Any = None,
        **types: Any,
    ) -> Callable[[Handler], Handler]:
        """`name`, `returns`, `body` and `query` override the function's own, for one that serves several models."""

        def declare(handler: Handler) -> Handler:
            hints = get_type_hints(handler) | types | ({"return": returns} if returns else {})
            full_path = self.router.prefix + path
            self.router.add(Route(method, full_path, roles, status, self.tag, name or handler.__name__, handler, hints))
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
