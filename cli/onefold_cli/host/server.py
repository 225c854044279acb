"""The one-machine server: the database, the API and the workers, for as long as a `with` block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from onefold import key_check
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold_cli.errors import CommandError
from onefold_cli.host import http_server
from onefold_cli.host.database import migrated_runtime
from onefold_cli.host.edges import build_runtime
from onefold_cli.host.files import DatabaseFiles
from onefold_cli.host.first_workspace import admin_key
from onefold_cli.host.folder import Address, DataFolder
from onefold_cli.host.postgres import embedded_postgres
from onefold_cli.host.scheduler import background_work


@contextmanager
def running_server(folder: DataFolder, settings: Settings, host: str, port: int) -> Iterator[Address]:
    """The caller has claimed the folder. The parts stop in reverse: the API, then the workers, then the database."""
    if not settings.database_url:
        folder.refuse_if_database_is_elsewhere()
    with ExitStack() as stack:
        listener = stack.enter_context(http_server.bind(host, port))
        url = settings.database_url or stack.enter_context(embedded_postgres(folder.path))
        runtime = stack.enter_context(migrated_runtime(folder, settings, url))
        _check_vault_key(runtime, folder)
        DatabaseFiles(runtime.database).move_in(folder.files)
        key = admin_key(runtime, folder)

        make_runtime = partial(build_runtime, folder, settings, url)
        stack.enter_context(background_work(runtime, make_runtime))
        stack.enter_context(http_server.serving(listener, make_runtime))
        address = Address(http_server.local_url(*listener.getsockname()[:2]), key, url, str(settings.public_url or ""))
        stack.enter_context(folder.published(address))
        yield address


def _check_vault_key(runtime: Runtime, folder: DataFolder) -> None:
    """A folder with no key gets a new one only if the database has none yet."""
    with runtime.transaction() as tx:
        key_is_missing = tx.value(key_check.SEALED_TEXT) and not folder.secret_key.exists()
    if key_is_missing or not key_check.has_the_databases_key(runtime):
        raise CommandError(
            f"{folder.secret_key} is missing, or is not the key to this database's secrets. "
            "Use the data folder that the database was last served with, or copy its secret.key here."
        )
