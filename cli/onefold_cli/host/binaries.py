"""Finds Postgres's programs: the system's if it has them, else conda-forge's build, fetched once."""

import os
import pwd
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onefold_cli.host.conda import fetched

OLDEST_MAJOR = 15
FETCHED_MAJOR = 18
# Where Debian, Red Hat, Alpine and Homebrew install versions side by side, off the PATH.
SYSTEM_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    "opt/homebrew/opt/postgresql@*/bin",
)


@dataclass(frozen=True)
class Binaries:
    """A folder of Postgres's programs, and the account that runs them when we are root, which Postgres refuses."""

    folder: Path
    account: pwd.struct_passwd | None

    def start(self, program: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        if self.account:
            options |= {"user": self.account.pw_uid, "group": self.account.pw_gid, "extra_groups": []}
        # An empty environment keeps the caller's PGDATA, PGPORT and credentials away from the server.
        command = [str(self.folder / program), *arguments]
        return subprocess.Popen(command, cwd="/", env={"PATH": os.defpath}, stdin=subprocess.DEVNULL, **options)

    def major(self) -> int:
        """The major version, or 0 if the server is missing or out of the account's reach."""
        try:
            banner, _ = self.start("postgres", "--version", stdout=subprocess.PIPE).communicate()
        except OSError:
            return 0
        version = re.search(rb"\(PostgreSQL\) (\d+)", banner)
        return int(version[1]) if version else 0


def find_binaries(major: int | None = None, account: pwd.struct_passwd | None = None) -> Binaries:
    """The programs of exactly this major version, which an existing database needs, or else of the newest at hand."""
    installed = {binaries.major(): binaries for binaries in (Binaries(path, account) for path in _system_folders())}
    wanted = major or max(installed, default=0)
    if wanted >= OLDEST_MAJOR and wanted in installed:
        return installed[wanted]
    return Binaries(fetched("postgresql", str(major or FETCHED_MAJOR)) / "bin", account)


def _system_folders() -> list[Path]:
    found = [path for pattern in SYSTEM_FOLDERS for path in Path("/").glob(f"{pattern}/initdb")]
    if on_path := shutil.which("initdb"):
        found.append(Path(on_path))
    return list(dict.fromkeys(path.resolve().parent for path in found))
