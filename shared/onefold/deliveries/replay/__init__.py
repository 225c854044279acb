"""Deliveries on request, for the changes in one of the time `windows` that a user names.

`replays` sends existing deliveries again, `backfills` makes the missing ones, and `estimates` counts either first.
`catch_ups` does both for all that a subscription has missed, and needs no window.
"""
