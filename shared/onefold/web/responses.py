"""Builds the reply that goes back to the gateway, and makes its body fit in what Lambda carries.

The API and the console both do this before they commit, so a change is never made and then left without its answer.
"""

import base64
import gzip

from onefold.errors import TooLarge
from onefold.web.payloads import MAX_PAYLOAD_BYTES, Payload, body_fits

OVER_THE_LIMIT = f"over the limit of {MAX_PAYLOAD_BYTES >> 20} MB for a reply"


def response(status: int, text: str, headers: dict[str, str], *, may_compress: bool = False) -> Payload:
    """Compresses the text only if it would not fit otherwise. Raises `TooLarge` if it cannot be made to fit."""
    if body_fits(text):
        return {"statusCode": status, "headers": headers, "body": text, "isBase64Encoded": False}
    if may_compress and body_fits(compressed := base64.b64encode(gzip.compress(text.encode(), 1)).decode()):
        headers = headers | {"Content-Encoding": "gzip"}
        return {"statusCode": status, "headers": headers, "body": compressed, "isBase64Encoded": True}
    advice = "Send or ask for less at once" + ("" if may_compress else ", or send `Accept-Encoding: gzip`")
    raise TooLarge(f"The answer would be {OVER_THE_LIMIT}. Nothing was changed. {advice}.", code="reply_too_large")
