"""The router of the endpoints under /v1.

An endpoint is a function of the request's transaction, the path's parameters, and any of `body`, `query` and
`caller`. The annotations of `body` and `query` are the models that validate them; `body: bytes` takes it raw.
"""

from onefold.web.routing import Router

# A parameter goes into queries as it is, so it may hold nothing that Postgres would refuse, such as a NUL.
API = Router("/v1", valid_parameter=r"[^\0\ud800-\udfff]+")
