"""The demo's integration: a listener that keeps what it is sent."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from onefold.client import Onefold
from onefold_cli.listener import Listener, Rejection
from onefold_cli.subscribing import set_up


class Receiver(Listener):
    def __init__(self) -> None:
        super().__init__(0, self._keep, self._count_forgery)
        self.events: dict[str, Any] = {}  # By delivery id, since a delivery may come twice.
        self.forged = 0
        self.to_reject = 0

    def subscribe(self, api: Onefold, event_type: str, name: str) -> None:
        connection, _ = set_up(api, ExitStack(), name, [event_type], {"url": self.url}, None)
        self.secret = connection["secret"]

    def _keep(self, id: str, event: Any) -> None:
        if self.to_reject:
            self.to_reject -= 1
            raise Rejection("The demo refuses this delivery once. Retry it, and it will be taken")
        self.events[id] = event

    def _count_forgery(self, reason: str) -> None:
        self.forged += 1


@contextmanager
def receiving() -> Iterator[Receiver]:
    with Receiver() as receiver, receiver.serving():
        yield receiver
