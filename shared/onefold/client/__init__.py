"""The Python client of the HTTP API, which the commands use too. It imports none of the server.

`transport` sends requests and repeats them, and `client` is the class that callers use.
"""

from onefold.client.client import Onefold
from onefold.client.errors import ApiError, OnefoldError, UnreachableError

__all__ = ["ApiError", "Onefold", "OnefoldError", "UnreachableError"]
