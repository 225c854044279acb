"""What domain code is handed: the host's `Runtime`, and a `Tx` for one transaction in one workspace."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Self

from onefold.db import Connection, Database, Queries, Row
from onefold.db.conditions import in_workspace
from onefold.edges import Announcer, Files, Nudges, Topic, Workflows
from onefold.errors import found
from onefold.logs import log_fault
from onefold.settings import Settings
from onefold.vault import Vault

SYSTEM = "system"

_LOCK_KEY = "hashtextextended({} || '/' || %(name)s, 0)"


@dataclass
class Runtime:
    settings: Settings
    database: Database
    vault: Vault
    nudges: Nudges
    workflows: Workflows
    files: Files
    announcer: Announcer
    clock: Callable[[], datetime] = partial(datetime.now, UTC)  # noqa: RUF009

    @contextmanager
    def transaction(
        self,
        workspace_id: str = "",
        actor: str = SYSTEM,
        correlation_id: str = "",
        installation_id: str | None = None,
        *,
        autocommit: bool = False,
    ) -> Iterator["Tx"]:
        """Commits when the block ends, or rolls back if it raises. Workers that serve every workspace name none.

        The transaction begins with its first statement, so a network call made before that is outside it. For a
        block of one statement, `autocommit` saves two round trips.
        """
        with self.database.transaction(autocommit=autocommit) as connection:
            tx = Tx(self, connection, workspace_id, actor, correlation_id, installation_id)
            yield tx
        tx.run_follow_ups()

    def nudge(self, topic: Topic) -> None:
        _best_effort(partial(self.nudges.send, topic))


class Tx(Queries):
    """Every statement may use %(workspace)s, %(installation)s, %(actor)s and %(now)s without passing them."""

    def __init__(
        self,
        runtime: Runtime,
        connection: Connection,
        workspace_id: str = "",
        actor: str = SYSTEM,
        correlation_id: str = "",
        installation_id: str | None = None,
    ) -> None:
        super().__init__(connection)
        self.runtime = runtime
        self.installation_id = installation_id
        """Set for an integration's key, which may see this installation alone."""
        self._topics: set[Topic] = set()
        self._follow_ups: list[Callable[[], object]] = []
        self._act_for(workspace_id, actor, correlation_id)

    def for_workspace(self, workspace_id: str, actor: str = "", correlation_id: str = "") -> Self:
        """The same transaction, for a worker that has found work in one workspace, perhaps on someone's behalf.

        Its `now` is read from the clock again.
        """
        scoped = copy(self)
        scoped._act_for(workspace_id, actor or self.actor, correlation_id or self.correlation_id)
        return scoped

    def another(self) -> AbstractContextManager["Tx"]:
        """A separate transaction for the same caller, for a request whose work commits in steps."""
        return self.runtime.transaction(self.workspace_id, self.actor, self.correlation_id, self.installation_id)

    def find(self, table: str, columns: str, noun: str, id: str, lock: str = "") -> Row:
        """The row of one of our tables that has this id in this workspace, or `NotFound` naming the noun."""
        row = self.row(f"SELECT {columns} FROM onefold.{table} WHERE {in_workspace()} AND id = %(id)s {lock}", id=id)
        return found(row, noun, id)

    def lock(self, name: str, *, shared: bool = False) -> None:
        """Takes the workspace's advisory lock of this name, until the transaction ends."""
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self.run(f"SELECT {function}({_LOCK_KEY.format('%(workspace)s')})", name=name)

    def try_lock(self, name: str) -> bool:
        """Like `lock`, but gives up at once if another transaction has it."""
        return bool(self.try_lock_in([self.workspace_id], name))

    def try_lock_in(self, workspace_ids: Sequence[str], name: str) -> set[str]:
        """Like `try_lock`, in each of these workspaces. Returns those in which it got the lock."""
        select = f"SELECT id FROM unnest(%(ids)s::text[]) id WHERE pg_try_advisory_xact_lock({_LOCK_KEY.format('id')})"
        return set(self.column(select, ids=list(workspace_ids), name=name))

    def stay_open_while_idle(self) -> None:
        """For a transaction that holds a lock while the work is done in others."""
        self.run("SET LOCAL idle_in_transaction_session_timeout = '20min'")  # Longer than any job may take.

    def nudge(self, topic: Topic) -> None:
        """Wakes a worker once this transaction has committed."""
        self._topics.add(topic)

    def after_commit(self, action: Callable[[], object]) -> None:
        self._follow_ups.append(action)

    def run_follow_ups(self) -> None:
        """Sends the nudges and runs the actions. Whoever opened the transaction calls this once it has committed."""
        for topic in self._topics:
            self.runtime.nudge(topic)
        for action in self._follow_ups:
            _best_effort(action)

    def _act_for(self, workspace_id: str, actor: str, correlation_id: str) -> None:
        self.workspace_id = workspace_id
        self.actor = actor
        self.correlation_id = correlation_id
        self.now = self.runtime.clock()
        self._bound = {"workspace": workspace_id, "installation": self.installation_id, "actor": actor, "now": self.now}


def _best_effort(action: Callable[[], object]) -> None:
    """A committed write never fails because what follows it did. The reconciler makes up for the loss."""
    try:
        action()
    except Exception as error:
        log_fault("A step after a commit failed", error)


class Deadline:
    """The moment by which a worker must have returned. It runs on real time, whatever the runtime's clock says."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        return self._end - time.monotonic()
