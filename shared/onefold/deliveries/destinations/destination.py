"""From a connection's row to the adapter that sends for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from onefold.db import Row
from onefold.deliveries.destinations.adapter import OWN_FAULT, Adapter, Gate, Outcome, open_gate
from onefold.deliveries.destinations.webhook import Webhook
from onefold.deliveries.models import Message
from onefold.integrations.connections import still_signing
from onefold.logs import log_fault
from onefold.runtime import Runtime


@dataclass(frozen=True)
class Destination:
    """All that an adapter is made from, so an adapter serves for as long as this stays equal."""

    kind: str
    address: str
    role: tuple[str, str]
    sealed_secrets: tuple[str, ...]

    @classmethod
    def of(cls, connection: Row, now: datetime) -> Self:
        sealed = (connection["sealed_secret"], *still_signing(connection, now))
        return cls(
            connection["kind"],
            connection["url"] or connection["event_bus_arn"],
            (connection["role_arn"], connection["external_id"]),
            tuple(filter(None, sealed)),
        )

    def adapter(self, runtime: Runtime) -> Adapter:
        try:
            if self.kind == "webhook":
                secrets = [runtime.vault.open(sealed) for sealed in self.sealed_secrets]
                return Webhook(self.address, secrets, runtime.settings.egress_allow)
            from onefold.deliveries.destinations import aws  # boto3 takes long to import, and few workers need it.

            return (aws.Sqs if self.kind == "sqs" else aws.EventBridge)(self.address, *self.role)
        except Exception as error:
            return _Broken(error)


async def attempt(adapter: Adapter, messages: Sequence[Message], gate: Gate = open_gate) -> Sequence[Outcome]:
    """A fault on our side becomes the outcome of these messages. It must not stop other connections' sending."""
    try:
        outcomes = await adapter.send(messages, gate)
        assert len(outcomes) == len(messages)
        return outcomes
    except Exception as error:
        log_fault("An adapter failed", error, delivery_id=messages[0].id)
        return [Outcome(OWN_FAULT, response=f"Onefold could not send: {type(error).__name__}")] * len(messages)


@dataclass
class _Broken:
    """Stands for an adapter that could not be made, as when the vault's key is not the one that sealed its secret."""

    error: Exception
    batch_size: int = 1

    async def send(self, messages: Sequence[Message], gate: Gate = open_gate) -> Sequence[Outcome]:
        raise self.error.with_traceback(None)
