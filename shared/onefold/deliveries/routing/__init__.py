"""From the outbox to the queue: which subscriptions get a delivery of each event."""
