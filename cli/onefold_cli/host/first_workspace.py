"""A database's first workspace, and the key to it that commands on this machine use."""

from contextlib import suppress

from onefold.errors import Unauthenticated
from onefold.runtime import Runtime
from onefold.workspaces import keys
from onefold.workspaces.service import create_workspace
from onefold_cli.host.folder import DataFolder
from onefold_cli.host.private_files import write_private

NAME = "My workspace"
LOCK = "first workspace"


def ensure_workspace(runtime: Runtime, folder: DataFolder | None) -> None:
    """Makes the first workspace if there is none. The folder gets its key, unless it is serving another database."""
    with runtime.transaction() as tx:
        tx.lock(LOCK)
        if tx.value("SELECT min(id) FROM onefold.workspaces"):
            return
        key = create_workspace(runtime, NAME).key
        if folder and not folder.address():
            _save(folder, key)


def admin_key(runtime: Runtime, folder: DataFolder) -> str:
    """The folder's key. It is made anew if it was revoked, or is another database's."""
    ensure_workspace(runtime, folder)
    with runtime.transaction() as tx:
        tx.lock(LOCK)
        with suppress(FileNotFoundError, Unauthenticated):
            key = folder.admin_key.read_text().strip()
            keys.authenticate(tx, key)
            return key
        first = tx.value("SELECT min(id) FROM onefold.workspaces")
        key = keys.create_key(tx.for_workspace(first), keys.Role.ADMIN, name="Command line").key
    _save(folder, key)
    return key


def _save(folder: DataFolder, key: str) -> None:
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(folder.admin_key, key.encode())
