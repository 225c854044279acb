"""The HTTP API: requests in, domain calls out. It holds no SQL and no rules.

`app` finds the request's endpoint in the router of `routing`, which the modules of `routes/` fill. `requests` checks
the key and the role, has `bodies` read the JSON, and calls the endpoint in a transaction. `openapi` describes them all.
"""
