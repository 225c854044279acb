"""Sends waiting deliveries to their destinations, and records what came of each attempt.

The `worker` runs a `heartbeat` several times a second, which leases connections and claims their next deliveries.
Each leased connection has a `connection_sender`, which makes the requests within its `shares` of the worker. `results`
turns each answer into the delivery's new status, following the `retry_policy`, and the next heartbeat records it.
`throttling` makes a whole connection wait. A `test_event` goes straight to the destination, and bypasses all of this.
"""
