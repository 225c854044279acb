"""From the outbox to the queue: `router` finds each event's subscribers, and `fanout` makes their deliveries."""
