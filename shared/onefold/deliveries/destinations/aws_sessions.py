"""Keeps the AWS clients that act in receivers' roles, renews them, and closes the sockets that they leave open."""

import time
from dataclasses import dataclass
from threading import Lock
from typing import Any

from botocore.config import Config
from botocore.exceptions import NoCredentialsError

from onefold import aws_clients
from onefold.deliveries.destinations import aws_roles
from onefold.deliveries.destinations.aws_roles import Access
from onefold.integrations.connections import MAX_IN_FLIGHT

RENEW_SECONDS = 300  # A change to a role's trust policy is noticed within this time.
IDLE_SOCKET_SECONDS = 4

# botocore must not retry, because each call is one attempt and the retry schedule decides about the next.
_CONFIG = aws_clients.CONFIG.merge(Config(retries={"total_max_attempts": 1}, max_pool_connections=MAX_IN_FLIGHT))


@dataclass
class _Session:
    client: Any
    started_at: float
    used_at: float | None  # None while it has no sockets open.


_sessions: dict[Access, _Session] = {}
_lock = Lock()


def client_for(access: Access) -> Any:
    with _lock:
        _close_idle_sessions()
        if session := _sessions.get(access):
            session.used_at = time.time()
            return session.client
    client = _new_client(access)  # Outside the lock, since it calls AWS.
    with _lock:
        return _sessions.setdefault(access, _Session(client, started_at=time.time(), used_at=time.time())).client


def _new_client(access: Access) -> Any:
    try:
        credentials = aws_roles.checked_credentials(aws_clients.client("sts"), access)
    except NoCredentialsError:
        aws_clients.client.cache_clear()  # A client that was made without credentials never looks for them again.
        raise
    return aws_clients.new_client(
        access.service,
        region_name=access.resource.region,
        aws_access_key_id=credentials["AccessKeyId"],
        aws_secret_access_key=credentials["SecretAccessKey"],
        aws_session_token=credentials["SessionToken"],
        config=_CONFIG,
    )


def _close_idle_sessions() -> None:
    """botocore keeps a client's sockets for ever, and a Lambda may have only 1,024 files open.

    Closing a client does not interrupt the calls that are under way, and it opens new sockets if it is used again.
    """
    now = time.time()
    for access, session in list(_sessions.items()):
        if now - session.started_at >= RENEW_SECONDS:
            _sessions.pop(access).client.close()
        elif session.used_at and now - session.used_at >= IDLE_SOCKET_SECONDS:
            session.client.close()
            session.used_at = None
