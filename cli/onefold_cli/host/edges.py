"""The implementations of `onefold.edges` for one machine, and the runtime that is built from them."""

from typing import Literal

from pydantic import ValidationError

from onefold import counters
from onefold.db import Database
from onefold.edges import Nudges, Topic
from onefold.logs import log
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.vault import Vault
from onefold_cli.errors import CommandError
from onefold_cli.host.files import DatabaseFiles
from onefold_cli.host.folder import DataFolder

CHANNEL = "onefold"


class NotifyNudges:
    """Nudges go through Postgres, so they reach the server from any process that can reach the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def send(self, topic: Topic) -> None:
        with self._database.transaction(autocommit=True) as connection:
            connection.execute("SELECT pg_notify(%s, %s)", [CHANNEL, topic.value])


class WorkerWorkflows:
    """The merge worker finds every unfinished merge by itself, so no workflow can be lost."""

    def __init__(self, nudges: Nudges) -> None:
        self._nudges = nudges

    def start(self, name: str) -> None:
        self._nudges.send(Topic.MERGE)

    def status(self, name: str) -> Literal["running"]:
        return "running"


class LogAnnouncer:
    def announce(self, subject: str, message: str) -> None:
        log.warning(subject, notice=message)


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise CommandError(f"ONEFOLD_{str(first['loc'][0]).upper()} is not valid: {reason}.") from None


def build_runtime(
    folder: DataFolder, settings: Settings, database_url: str, database_class: type[Database] = Database
) -> Runtime:
    if settings.metrics_token:
        counters.keep_in(folder.path / "counters")
    database = database_class(database_url, settings.statement_timeout_seconds)
    nudges = NotifyNudges(database)
    return Runtime(
        settings=settings,
        database=database,
        vault=Vault(folder.vault_key),
        nudges=nudges,
        workflows=WorkerWorkflows(nudges),
        files=DatabaseFiles(database),
        announcer=LogAnnouncer(),
    )
