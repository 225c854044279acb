"""Routing: `router` takes events from the outbox, `matching` finds their subscriptions, `fanout` makes deliveries."""
