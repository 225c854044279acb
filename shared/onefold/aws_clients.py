"""AWS clients, each made on first use and kept for the life of the process."""

from functools import cache
from threading import Lock
from typing import Any

import boto3
from botocore.config import Config

# Left alone, botocore waits a minute for each of several tries, which is longer than a request to the API may take.
CONFIG = Config(
    connect_timeout=2, read_timeout=5, retries={"mode": "standard", "total_max_attempts": 3}, tcp_keepalive=True
)

_lock = Lock()  # Threads can share a client, but cannot safely create clients at the same time.


@cache
def client(service: str) -> Any:
    return new_client(service, config=CONFIG)


def new_client(service: str, **options: Any) -> Any:
    with _lock:
        return boto3.client(service, **options)
