"""A version for what has none of its own, so that a form in an old tab cannot overwrite a change unseen."""

import hashlib

from onefold.console.requests import Fields
from onefold.errors import Conflict
from onefold.models import Model


def of(stored: Model) -> dict[str, str]:
    """The form's hidden field."""
    return {"version": hashlib.sha256(stored.model_dump_json().encode()).hexdigest()}


def require_unchanged(stored: Model, form: Fields, refusal: str) -> None:
    """A form may come with no version, if no page has shown what is stored."""
    if form["version"] not in ("", of(stored)["version"]):
        raise Conflict(f"{refusal} since you opened this page. Reload it to see how.")
