"""Opens one session with Postgres: on the writer, not through a pooler that would share it, and with our settings."""

from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, PyFormat
from psycopg.rows import dict_row
from psycopg.types.json import Json, set_json_dumps, set_json_loads

from onefold.jsontext import from_json, to_json

Row = dict[str, Any]
Connection = psycopg.Connection[Row]

CONNECT_TIMEOUT_SECONDS = 3
POOLER_PROBES = 10

# The user's own triggers and checks run in our sessions. So the time zone and the planner's choices stay as the
# database has them.
SETTINGS = """
    SET DateStyle = ISO;
    SET extra_float_digits = 1;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '{timeout}s';
    SET idle_in_transaction_session_timeout = '5min';
    SET client_connection_check_interval = '5s';
    SET tcp_keepalives_idle = 60;
    SET jit = off
"""


class SharedSessionError(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__(
            "It is behind a pooler in transaction mode, such as PgBouncer, which would pass Onefold's settings and "
            "prepared statements on to other clients. Connect directly, or through a pool in session mode."
        )


def open_session(url: str, statement_timeout_seconds: int) -> Connection:
    connection = _connect(url)
    try:
        _refuse_shared_session(connection, url)
        connection.execute(SETTINGS.format(timeout=statement_timeout_seconds))
    except BaseException:
        connection.close()
        raise
    set_json_dumps(to_json, connection)
    set_json_loads(from_json, connection)
    connection.adapters.register_dumper(dict, connection.adapters.get_dumper(Json, PyFormat.TEXT))
    connection.adapters.register_loader("timestamptz", _UtcLoader)
    return connection


def is_read_only(connection: Connection) -> bool:
    """Postgres reports a change of these with its next reply, so asking costs no round trip."""
    return b"on" in map(connection.pgconn.parameter_status, (b"in_hot_standby", b"default_transaction_read_only"))


def _connect(url: str) -> Connection:
    return psycopg.connect(
        url,
        autocommit=True,
        row_factory=dict_row,
        application_name="onefold",
        client_encoding="utf8",
        # For a while after a failover, the database's name still leads to the old writer, which can only be read.
        target_session_attrs="read-write",
        connect_timeout=CONNECT_TIMEOUT_SECONDS,
        keepalives_idle=30,
        tcp_user_timeout=10_000,
    )


def _refuse_shared_session(connection: Connection, url: str) -> None:
    """Runs before anything is set or prepared, so that a refused connection leaves nothing behind.

    Postgres names its server process at login, and a pooler makes one up. A pooler is harmless in session mode, in
    which two connections each keep a process of their own.
    """
    if _server_process(connection) == connection.info.backend_pid:
        return
    with _connect(url) as other:
        ours = {_server_process(connection) for _ in range(POOLER_PROBES)}
        others = {_server_process(other) for _ in range(POOLER_PROBES)}
    if len(ours) > 1 or len(others) > 1 or ours == others:
        raise SharedSessionError


def _server_process(connection: Connection) -> int:
    (row,) = connection.execute("SELECT pg_backend_pid() AS pid", prepare=False)
    return int(row["pid"])


class _UtcLoader(Loader):
    """Gives every time in UTC, whatever the session's time zone."""

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii")).astimezone(UTC)
