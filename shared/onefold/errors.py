"""The errors with which Onefold refuses a request. `web.problems` gives each its HTTP status."""

from typing import Any, ClassVar, TypeVar

from typing_extensions import TypedDict

T = TypeVar("T")


class FieldError(TypedDict):
    field: str
    message: str


class Refusal(Exception):
    """An expected failure, with a stable `code` for programs and a `detail` for people."""

    default_code: ClassVar[str] = "refused"

    def __init__(self, detail: str, *, code: str | None = None, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.default_code
        self.extra = extra


class Invalid(Refusal):
    """The input is wrong whatever the state of the workspace, or names something that cannot be used."""

    default_code = "invalid"

    def __init__(self, field: str, message: str, *more: FieldError, code: str | None = None) -> None:
        self.errors = [FieldError(field=field, message=message), *more]
        detail = f"{field}: {message}" + (f" (and {len(more)} more)" if more else "")
        super().__init__(detail, code=code, errors=self.errors)


class Conflict(Refusal):
    """The request is well formed, but the current state does not allow it."""

    default_code = "conflict"


class NotFound(Refusal):
    """Nothing in this workspace has the id. Another workspace's ids look just the same."""

    default_code = "not_found"

    def __init__(self, noun: str, id: str) -> None:
        super().__init__(f"There is no {noun} {id[:80]}.")


class Unauthenticated(Refusal):
    default_code = "unauthenticated"


class Forbidden(Refusal):
    default_code = "forbidden"


class TooLarge(Refusal):
    default_code = "too_large"


def found(thing: T | None, noun: str, id: str) -> T:
    """Returns the thing, or raises `NotFound` if it is None."""
    if thing is None:
        raise NotFound(noun, id)
    return thing
