"""What the console asks of a browser, and what it checks: cookies, the content policy, and a request's origin."""

import hashlib
import hmac
from urllib.parse import quote, unquote, urlsplit

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.errors import Forbidden

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Strict-Transport-Security": "max-age=31536000",  # Over plain HTTP, on one machine, browsers ignore it.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Cookies:
    """Reads the request's cookies, and collects the reply's."""

    def __init__(self, event: Event) -> None:
        self._given = {name: value for name, _, value in (cookie.partition("=") for cookie in event.cookies or ())}
        self.outgoing: list[str] = []
        if event.headers.get("x-forwarded-proto") == "http":
            # This is the one-machine host. Browsers share a host's cookies among its ports, so the name
            # holds the port, in case two servers are running.
            port = "".join(filter(str.isdecimal, event.headers.get("host", "").partition(":")[2]))
            self._prefix, self._scope = f"onefold{port}-", "Path=/console"
        else:
            self._prefix, self._scope = "__Host-onefold-", "Path=/; Secure"

    def get(self, name: str) -> str:
        return unquote(self._given.get(self._prefix + name, ""))

    def set(self, name: str, value: str) -> None:
        """A blank value removes the cookie."""
        expiry = "" if value else "; Max-Age=0"
        self.outgoing.append(f"{self._prefix}{name}={quote(value)}; {self._scope}; HttpOnly; SameSite=Lax{expiry}")

    def take(self, name: str) -> str:
        if value := self.get(name):
            self.set(name, "")
        return value


def form_token(session: str) -> str:
    """The token against forged forms. Only the session's pages hold it, and the cookie cannot be derived from it."""
    return hmac.new(session.encode(), b"form", hashlib.sha256).hexdigest()


def require_form_token(session: str, given: str) -> None:
    if not hmac.compare_digest(form_token(session).encode(), given.encode(errors="replace")):
        raise Forbidden("This form belongs to another session. Reload the page and try again.", code="form_token")


def require_same_origin(event: Event) -> None:
    """This guards signing in too, where there is no session yet to make a form token from."""
    site, origin = event.headers.get("sec-fetch-site"), event.headers.get("origin")
    ours = site == "same-origin" if site else not origin or urlsplit(origin).netloc == event.headers.get("host")
    if not ours:
        raise Forbidden("The console takes forms only from its own pages.", code="cross_site")
