"""The OpenAPI document, from which clients are generated.

`models` turns the endpoints' models into schemas. Where a model holds a plain dict, `records`, `events` and `filters`
say what is in it. `endpoints` writes the operations, and puts the document together.
"""

from onefold.api.openapi.endpoints import document

__all__ = ["document"]
