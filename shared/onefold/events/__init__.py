"""Events, each of which describes one change to a record, or something that happened in the user's application.

`outbox` saves an event in the transaction of its change, where it waits to be routed. `commit_order` later tells
routing whether that transaction committed before or after a subscription was started, stopped or edited.
"""
