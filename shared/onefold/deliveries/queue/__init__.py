"""Each connection's queue of waiting deliveries.

A new delivery takes the next of the queue's `positions`. A worker takes one of the `leases` on a connection, and then
`claims` its deliveries, unless `backoffs` says to wait. `requeue` moves a resumed backlog to the end of the queue.
`missed` keeps track of what left the queue undelivered, or never entered it. `turns` keeps each subject in order.
`narrowing` cuts each body down to its `grants`, and `rereads` has workers fetch a body that has changed.
"""
