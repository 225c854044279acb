"""The "edges": the services that differ between AWS and one machine. Each Protocol is implemented for both."""

from enum import StrEnum
from typing import Literal, Protocol


class Topic(StrEnum):
    """A kind of background work."""

    ROUTE = "route"
    DELIVER = "deliver"
    IMPORT = "import"
    SCAN = "scan"
    WATCH = "watch"  # Starts the polling for events from SQL. Each host runs that in its own way.
    MERGE = "merge"  # One machine only: on AWS, Step Functions runs merges.


class Nudges(Protocol):
    def send(self, topic: Topic) -> None:
        """Wakes a worker to look for work in the database. Losing, repeating or delaying this changes only timing."""


class Workflows(Protocol):
    """Runs merges. A workflow is named by the id of the merge, or by the run of the batch, that it executes."""

    def start(self, name: str) -> None:
        """Starting a name again does nothing."""

    def status(self, name: str) -> Literal["missing", "running", "ended"]: ...


class Files(Protocol):
    """Private storage for files of a few megabytes. Onefold makes their names from ids and slashes."""

    def put(self, name: str, content: bytes) -> None: ...

    def get(self, name: str) -> bytes:
        """Raises FileNotFoundError for a file that was never put, or has expired."""

    def delete(self, folder: str) -> None:
        """Deletes every file whose name starts with `folder` and a slash."""


class Announcer(Protocol):
    def announce(self, subject: str, message: str) -> None:
        """Sends a notice to the people who run Onefold."""
