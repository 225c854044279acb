"""The demo. `command` starts a throwaway server and a `receiver`, and may leave `chores` to try.

It gives the `tour` of a file, or the `table_tour` of a `shop`. Both take the same `steps`.
"""
