"""What a page's handler can return: a page to render, a redirect, or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class View:
    def __init__(self, template: str, /, **context: Any) -> None:
        self.template = template
        self.context = context


@dataclass
class Redirect:
    location: str
    message: str = ""
    """Shown once, on the next page. It travels in a cookie, so it holds nothing personal."""
    session: str | None = None
    """A token signs the browser in, and "" signs it out."""


@dataclass
class File:
    content: str
    content_type: str
    headers: Mapping[str, str] = field(default_factory=dict)


def download_part(content: str, next_cursor: str | None) -> File:
    """The page's script joins the parts, since a whole file may not fit in a reply."""
    return File(content, "text/plain; charset=utf-8", {"X-Next-Cursor": next_cursor or ""})


Reply = View | Redirect | File
