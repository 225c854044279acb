"""What the client raises."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onefold.client.types import Merge

SHOWN_FIELD_ERRORS = 3
TEMPORARY_STATUSES = (429, 502, 503, 504)


class OnefoldError(Exception):
    """The base of the client's errors. Its message is one line, for a person."""

    is_temporary = False
    """Whether the same request may succeed later."""


class ApiError(OnefoldError):
    """The server refused. `problem` is its problem document, and `code` the stable name of the cause."""

    def __init__(self, status: int, body: bytes, retry_after: str = "") -> None:
        super().__init__(status, body, retry_after)
        try:
            self.problem: dict[str, Any] = dict(json.loads(body))
        except (ValueError, TypeError):  # A proxy's page, or some other server's.
            self.problem = {}
        self.status = status
        self.code: str = self.problem.get("code", "")
        self.errors: list[dict[str, str]] = [
            each for each in self.problem.get("errors") or () if isinstance(each, dict) and "field" in each
        ]
        """For wrong input, each `field` with its `message`."""
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0
        self.is_temporary = status in TEMPORARY_STATUSES or self.code == "under_way"

    def __str__(self) -> str:
        detail = str(self.problem.get("detail") or f"The server answered with status {self.status}.")
        errors = [error for error in self.errors if error["message"] not in detail]
        fields = "; ".join(f"{error['field']}: {error['message']}" for error in errors[:SHOWN_FIELD_ERRORS])
        return f"{detail} ({fields})" if fields else detail


class UnreachableError(OnefoldError):
    """No answer came, so a request that changes something may or may not have been carried out."""

    is_temporary = True

    def __init__(self, message: str, may_have_arrived: bool = True) -> None:
        super().__init__(message)
        self.may_have_arrived = may_have_arrived
        """False if no connection was made, and so the last try was certainly not carried out."""


class MergeFailedError(OnefoldError):
    """The merge failed, and changed nothing. `merge["failure"]` has the `code` and the `reason`."""

    def __init__(self, merge: "Merge") -> None:
        super().__init__(merge)
        self.merge = merge

    def __str__(self) -> str:
        failure = self.merge["failure"]
        return f"Nothing was merged ({failure['code']}). {failure['reason']}" if failure else "Nothing was merged."


class WaitTimeoutError(OnefoldError, TimeoutError):
    """The time to wait ran out. The work goes on at the server."""


class WebhookError(OnefoldError):
    """The request is not a fresh one that Onefold signed with this secret. Answer it with 401."""
