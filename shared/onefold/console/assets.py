"""The style sheets and scripts. Their addresses hold a digest of them all, so a browser may keep them for good."""

import hashlib
from functools import cache
from pathlib import Path

from onefold.console.replies import File
from onefold.console.routing import ROOT, public
from onefold.errors import found

PREFIX = f"{ROOT}/static/"
FOLDER = Path(__file__).with_name("static")
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def address(name: str) -> str:
    return public(f"{PREFIX}{_version()}/{name}")


def read(path: str) -> File:
    version, _, name = path.removeprefix(PREFIX).partition("/")
    content = found(_contents().get(name), "file", name)
    # During a deployment, one release may be asked for another's file. That answer must not be kept.
    headers = {"Cache-Control": "public, max-age=31536000, immutable"} if version == _version() else {}
    return File(content, f"{TYPES[Path(name).suffix]}; charset=utf-8", headers)


@cache
def _contents() -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(FOLDER.iterdir()) if path.suffix in TYPES}


@cache
def _version() -> str:
    return hashlib.sha256("".join(_contents().values()).encode()).hexdigest()[:12]
