"""The data folder, and how a command finds the server that is running on one."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from onefold_cli.errors import CommandError
from onefold_cli.host.locks import is_locked, locked
from onefold_cli.host.private_files import write_private


@dataclass(frozen=True)
class Address:
    """A running server, with an admin key for its first workspace."""

    url: str
    key: str = field(repr=False)
    database_url: str = field(repr=False)
    public_url: str = ""
    """Where a browser goes, if that is not `url`."""


class DataFolder:
    def __init__(self, path: Path | None = None) -> None:
        """With no path: ONEFOLD_DATA, or else the user's own default folder."""
        path = path or Path(os.environ.get("ONEFOLD_DATA") or _home() / "data")
        self.path = path.expanduser().resolve()
        self.files = self.path / "files"  # Uploads of release 0.1, until a server has moved them to the database.
        self.secret_key = self.path / "secret.key"
        self.admin_key = self.path / "admin.key"
        self.address_file = self.path / "server.json"

    def lock_file(self, name: str) -> Path:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.path / f"{name}.lock"
        path.touch(0o600)
        return path

    def has_database(self) -> bool:
        return (self.path / "postgres").is_dir()

    def refuse_if_database_is_elsewhere(self) -> None:
        """An empty embedded database would take the command's writes, and later backups, in place of the real one."""
        if self.admin_key.exists() and not (self.has_database() or self.address()):
            raise CommandError(
                f"{self.path} was used with a database that is not in it. Name that in ONEFOLD_DATABASE_URL, "
                "or use a new folder for an empty one."
            )

    def vault_key(self) -> str:
        """The key that encrypts the database's secrets, made on first use."""
        with locked(self.lock_file("secret"), wait=30):
            if not self.secret_key.exists():
                write_private(self.secret_key, secrets.token_urlsafe(48).encode())
        return self.secret_key.read_text().strip()

    def address(self) -> Address | None:
        """The server running on this folder. It locks the address file, so a killed server's file is ignored."""
        with suppress(FileNotFoundError):
            if is_locked(self.address_file):
                return Address(**json.loads(self.address_file.read_text()))
        return None

    @contextmanager
    def published(self, address: Address) -> Iterator[None]:
        write_private(self.address_file, json.dumps(asdict(address)).encode())
        with locked(self.address_file, wait=30):
            try:
                yield
            finally:
                self.address_file.unlink(missing_ok=True)

    @contextmanager
    def listed(self) -> Iterator[None]:
        """Lists the folder as running, so that this user's commands find it without --data."""
        link = _home() / "running" / hashlib.sha256(bytes(self.path)).hexdigest()[:16]
        with suppress(OSError):  # A server needs no home folder.
            link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            link.symlink_to(self.path)
        try:
            yield
        finally:
            with suppress(OSError):
                link.unlink()


def listed_folders() -> list[DataFolder]:
    return [DataFolder(link) for link in sorted(_home().glob("running/*"))]


def _home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "onefold"
