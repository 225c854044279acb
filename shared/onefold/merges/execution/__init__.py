"""Executing an approved plan. One try at that is an attempt, which succeeds whole or changes nothing.

`attempts` stores it as queued. The `executor` opens a `pipeline`, runs the four `steps`, and commits.
The last step records the `success`. If any step raises, `failures` explains the error, and the executor stores that.
"""
