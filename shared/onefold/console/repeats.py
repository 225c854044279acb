"""A form that is sent again after its reply was lost gets the first reply, and nothing is done twice.

`static/forms.js` gives each form an idempotency key, and the reply is saved just as the API's answers are.
"""

import hashlib
from collections.abc import Callable
from dataclasses import asdict

from onefold.console.replies import File, Redirect
from onefold.console.requests import Request
from onefold.errors import Conflict
from onefold.jsontext import from_json, to_json
from onefold.workspaces import idempotency


def once(request: Request, key: str, work: Callable[[], Redirect | File]) -> Redirect | File:
    """The fields are compared here, so that after an edit between two tries the refusal can link to the result."""
    if request.form["step"]:  # It only redraws the form, and the page may show personal data, which need not be kept.
        return work()
    fields = [pair for pair in request.form.pairs if pair[0] != "token"]  # A new session has another token.
    digest = hashlib.sha256(to_json(fields)).hexdigest()

    def answer() -> str:
        return to_json({"digest": digest, "reply": asdict(work())}).decode()

    saved = from_json(idempotency.once(request.tx, request.path, key, b"", answer).text)
    reply = saved["reply"]
    if saved["digest"] != digest:
        raise Conflict(
            "Your first try went through, although its answer was lost. What you have changed since is not saved.",
            code="sent_before",
            result=reply.get("location"),
        )
    return Redirect(**reply) if "location" in reply else File(**reply)
