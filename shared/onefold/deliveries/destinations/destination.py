"""A connection's destination, which passes messages to the adapter for its kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self

from onefold.db import Row
from onefold.deliveries.destinations.adapter import OWN_FAULT, Adapter, ConfirmConsent, Outcome, assume_consent
from onefold.deliveries.destinations.webhook import Webhook
from onefold.deliveries.models import Message
from onefold.integrations import headers
from onefold.integrations.connections import still_signing
from onefold.logs import log_fault
from onefold.runtime import Runtime

AWS_BATCH_SIZE = 10  # The most that SQS and EventBridge take in one call.


@dataclass(frozen=True)
class Destination:
    """Two are equal if their settings are, so a sender can keep one, and its adapter, until the settings change."""

    runtime: Runtime = field(compare=False)
    kind: str
    address: str
    role: tuple[str, str]
    sealed_secrets: tuple[str, ...]
    sealed_headers: str | None
    batch_size: int

    @classmethod
    def of(cls, runtime: Runtime, connection: Row, now: datetime) -> Self:
        return cls(
            runtime,
            kind=connection["kind"],
            address=connection["url"] or connection["event_bus_arn"],
            role=(connection["role_arn"], connection["external_id"]),
            sealed_secrets=(connection["sealed_secret"], *still_signing(connection, now)),
            sealed_headers=connection["sealed_headers"],
            batch_size=connection["batch_size"] if connection["kind"] == "webhook" else AWS_BATCH_SIZE,
        )

    async def send(self, messages: Sequence[Message], confirm: ConfirmConsent = assume_consent) -> Sequence[Outcome]:
        return await self._adapter.send(messages, confirm)

    @cached_property
    def _adapter(self) -> Adapter:
        """Built during the first attempt, so that a secret which cannot be decrypted fails only that attempt."""
        if self.kind == "webhook":
            secrets = [self.runtime.vault.open(sealed) for sealed in self.sealed_secrets if sealed]
            fixed_headers = headers.decrypt(self.runtime.vault, self.sealed_headers)
            settings = self.runtime.settings
            return Webhook(
                self.address, secrets, settings.egress_allow, fixed_headers, self.batch_size > 1, settings.receiver_ca
            )
        from onefold.deliveries.destinations import eventbridge, sqs  # Slow to import, and few workers need them.

        return (sqs.Sqs if self.kind == "sqs" else eventbridge.EventBridge)(self.address, *self.role)


async def attempt(
    to: Adapter, messages: Sequence[Message], confirm: ConfirmConsent = assume_consent
) -> Sequence[Outcome]:
    """Turns a fault of Onefold's own into the outcome of these messages, so that it stops no other connection."""
    try:
        outcomes = await to.send(messages, confirm)
        assert len(outcomes) == len(messages)
        return outcomes
    except Exception as error:
        log_fault("An adapter failed", error, delivery_id=messages[0].id)
        return [Outcome(OWN_FAULT, response=f"Onefold could not send: {type(error).__name__}")] * len(messages)
