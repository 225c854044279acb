"""Onefold on one machine.

`local` finds or starts the `server` of a data `folder`. The server runs `postgres`, the `http_server` and the
background workers' `scheduler`, which calls `handlers` in child processes (`functions`), as AWS calls Lambdas.

A request reaches one of gunicorn's `api_workers`. There the `gateway` makes an event of it, and the `dispatcher` runs
it on a thread, as one of the `calls`.
"""
