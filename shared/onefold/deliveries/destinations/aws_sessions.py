"""Keeps the AWS clients that act in receivers' roles, renews them, and closes the sockets that they leave open."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any

from onefold.deliveries.destinations.aws_roles import Access

RENEW_SECONDS = 300  # A change to a role's trust policy is noticed within this time.
IDLE_SOCKET_SECONDS = 4


@dataclass
class _Session:
    client: Any
    started_at: float
    used_at: float | None  # None while it has no sockets open.


_sessions: dict[Access, _Session] = {}
_lock = Lock()


def client_for(access: Access, new_client: Callable[[Access], Any]) -> Any:
    with _lock:
        _close_idle_sessions()
        if session := _sessions.get(access):
            session.used_at = time.time()
            return session.client
    client = new_client(access)  # Outside the lock, since it calls AWS.
    with _lock:
        return _sessions.setdefault(access, _Session(client, started_at=time.time(), used_at=time.time())).client


def _close_idle_sessions() -> None:
    """botocore keeps a client's sockets for ever, and a Lambda may have only 1,024 files open.

    Closing a client spares the calls that are under way, and it opens new sockets if it is used again.
    """
    now = time.time()
    for access, session in list(_sessions.items()):
        if now - session.started_at >= RENEW_SECONDS:
            _sessions.pop(access).client.close()
        elif session.used_at and now - session.used_at >= IDLE_SOCKET_SECONDS:
            session.client.close()
            session.used_at = None
