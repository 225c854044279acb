"""Onefold on one machine.

`local` finds or starts the `server` of a data `folder`. The server runs `postgres`, the HTTP `gateway` and the workers'
`scheduler`. The last two call `handlers` in child processes (`functions`), as AWS calls Lambdas.
"""
