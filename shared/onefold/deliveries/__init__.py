"""Takes each committed event to the integrations that subscribe to it. A delivery is one event for one subscription.

`routing` turns events into deliveries, which wait in their connection's `queue`. From there `push` sends them to
`destinations`, or the receiver fetches them through `pull`. `reads`, `metrics` and `attention` show how that went,
`replay` sends deliveries again on request, and `retention` removes the old ones.
"""
