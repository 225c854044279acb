"""Makes the body of a reply fit in what Lambda carries.

The API and the console both do this before they commit, so a change is never made and then left without its answer.
"""

import base64
import gzip
import re

from onefold.errors import TooLarge
from onefold.payloads import MAX_PAYLOAD_BYTES, body_fits

OVER_THE_LIMIT = f"over the limit of {MAX_PAYLOAD_BYTES >> 20} MB for a reply"

_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)  # A weight of zero means "not this one".


def accepts_gzip(accept_encoding: str) -> bool:
    return bool(_GZIP.search(accept_encoding))


def fitted(text: str, *, may_compress: bool) -> str | bytes:
    """The text if it fits, or else its bytes in gzip. Raises `TooLarge` if neither will do."""
    if body_fits(text):
        return text
    if may_compress and body_fits(base64.b64encode(compressed := gzip.compress(text.encode(), 1)).decode()):
        return compressed
    advice = "Send or ask for less at once" + ("" if may_compress else ", or send `Accept-Encoding: gzip`")
    raise TooLarge(f"The answer would be {OVER_THE_LIMIT}. Nothing was changed. {advice}.", code="reply_too_large")
