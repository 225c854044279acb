"""The class that callers use."""

from onefold.client.transport import Transport


class Onefold(Transport):
    """Calls one server with one key. Threads may share it."""
