"""Who may be told about which changes.

An integration's manifest (`manifests`) declares the `event_types` that it can take. One of its `installations` accepts
some of them, its `connections` say where deliveries go, and `subscriptions` ask for one type each, through `filters`.
A change to any of these is saved by `store`, logged in `history`, and takes effect on deliveries through `flow`.
"""
