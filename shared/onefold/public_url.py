"""The address at which people and programs reach Onefold, where a proxy stands in front of it."""

import re
from dataclasses import dataclass
from typing import Self

OWN_SEGMENTS = ("console", "v1", "health", "metrics", "openapi.json")

_DEFAULT_PORTS = {"http": 80, "https": 443}
# The path goes into links and cookies as it is, so it has only characters that need no escaping.
_URL = re.compile(
    r"(https?)://([a-z\d_.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?((?:/(?!\.+(?:/|$))[\w.~-]+)*)/?", re.ASCII | re.IGNORECASE
)


@dataclass(frozen=True)
class PublicUrl:
    scheme: str
    host: str
    port: str
    """Blank for the scheme's default, which browsers leave out of an origin."""
    path: str
    """Blank, or such as `/onefold`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _URL.fullmatch(text.strip())
        if not match or not 0 < int(match[3] or 1) < 2**16:
            raise ValueError("must look like https://example.com or https://example.com/onefold")
        scheme, host, port, path = match[1].lower(), match[2].lower(), int(match[3] or 0), match[4]
        if (first := path[1:].partition("/")[0]) in OWN_SEGMENTS:
            raise ValueError(f"its path cannot start with /{first}, which Onefold adds itself")
        return cls(scheme, host, "" if port in (0, _DEFAULT_PORTS[scheme]) else str(port), path)

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}{':' if self.port else ''}{self.port}"

    def own_path(self, requested: str) -> str:
        """The path without the public part. Commands on the machine itself send none, and some proxies remove it."""
        return (requested.removeprefix(self.path) or "/") if f"{requested}/".startswith(f"{self.path}/") else requested

    def __str__(self) -> str:
        return self.origin + self.path
