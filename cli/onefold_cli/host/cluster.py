"""The folder that holds the embedded database: making it, and starting one Postgres process on it."""

import ctypes
import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from onefold_cli.errors import CommandError
from onefold_cli.host.binaries import find_binaries
from onefold_cli.host.locks import InUseError, locked

SUPERUSER = "onefold"
SOCKET = ".s.PGSQL.5432"
SHUTDOWN_SECONDS = 60
PR_SET_PDEATHSIG = 1


class Cluster:
    """Postgres's files and socket, in a folder that only their owner can enter."""

    def __init__(self, folder: Path, settings: Mapping[str, str]) -> None:
        self.folder = folder
        self.settings = settings
        self.log = folder.with_suffix(".log")
        self.account = _account_for(folder)
        major = int((folder / "PG_VERSION").read_text()) if folder.exists() else None
        self.binaries = find_binaries(major, self.account)

    def prepare(self) -> None:
        if self.folder.exists():
            self._make_private(self.folder)
            self._stop_orphan()
        else:
            self._create()

    def start(self) -> "subprocess.Popen[bytes]":
        """Starts Postgres, which stops when the calling thread ends, and returns once it accepts connections."""
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        server = self._run("postgres", self.folder, *options, preexec_fn=_stop_with_parent())
        while "ready" not in self._pid_file()[7:]:
            if server.poll() is not None:
                raise self._failure("Postgres did not start")
            time.sleep(0.005)
        return server

    def _create(self) -> None:
        """Builds the folder under another name, so that an interrupted first run leaves no half-made database."""
        temporary = self.folder.with_suffix(".new")
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir()
        self._make_private(temporary)
        # Under any other locale or encoding, lower() and trigrams break outside ASCII.
        options = ["--encoding=UTF8", "--locale=C.UTF-8", f"--username={SUPERUSER}", "--data-checksums"]
        options += ["--auth-local=trust", "--auth-host=reject", "--no-instructions"]
        if self.settings.get("fsync") == "off":
            options.append("--no-sync")
        if self._run("initdb", temporary, *options).wait():
            raise self._failure("The database could not be made")
        temporary.rename(self.folder)

    def _run(self, program: str, folder: Path, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Hands the program its folder as an open, locked descriptor, which every process of Postgres inherits.

        Getting the lock proves that the last Postgres has gone, so its lock files can be deleted. Postgres's own
        test, by process id, is fooled by a zombie or a reused id.
        """
        refusal = f"An earlier Postgres is still running in {folder}."
        with locked(folder, wait=SHUTDOWN_SECONDS, refusal=refusal) as descriptor, self.log.open("ab") as log:
            for stale in ("postmaster.pid", f"{SOCKET}.lock"):
                (folder / stale).unlink(missing_ok=True)
            # Through the descriptor, another account can reach this folder even if it may not enter the ones above.
            path = f"/proc/self/fd/{descriptor}" if self.account and sys.platform == "linux" else str(folder)
            # In a session of its own, Postgres misses the terminal's Ctrl-C, and so outlasts its clients.
            options |= {"pass_fds": [descriptor], "stdout": log, "stderr": log, "start_new_session": True}
            return self.binaries.start(program, "-D", path, *arguments, **options)

    def _make_private(self, folder: Path) -> None:
        """Postgres insists on owning the folder alone, which a copy of one may have undone."""
        folder.chmod(0o700)
        if self.account and folder.stat().st_uid != self.account.pw_uid:
            for path in [*folder.rglob("*"), folder]:
                os.lchown(path, self.account.pw_uid, self.account.pw_gid)

    def _stop_orphan(self) -> None:
        """Stops a Postgres that outlived a killed Onefold, as it does on systems other than Linux."""
        try:
            with locked(self.folder, wait=2):
                return
        except InUseError:
            with suppress(ProcessLookupError, IndexError):
                os.kill(int(self._pid_file()[0]), signal.SIGINT)

    def _pid_file(self) -> list[str]:
        """The lines of Postgres's lock file: its process id is the first, and its status the eighth."""
        try:
            return [line.strip() for line in (self.folder / "postmaster.pid").read_text().splitlines()]
        except FileNotFoundError:
            return []

    def _failure(self, what: str) -> CommandError:
        lines = self.log.read_text(errors="replace").splitlines()[-10:]
        causes = [line for line in lines if any(mark in line for mark in ("FATAL:", "PANIC:", "error:"))] or lines
        return CommandError(f"{what}: {''.join(causes[-1:])} (see {self.log})")


def _account_for(folder: Path) -> pwd.struct_passwd | None:
    """The account that runs Postgres when Onefold runs as root: the folder's owner, or else `nobody`."""
    if os.geteuid() != 0:
        return None
    if folder.exists() and (owner := folder.stat().st_uid):
        with suppress(KeyError):
            return pwd.getpwuid(owner)
    return pwd.getpwnam("nobody")


def _stop_with_parent() -> Callable[[], object] | None:
    """A `preexec_fn` that has Linux shut Postgres down when its parent dies, even by kill -9."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGINT))
