"""What the console asks of a browser, and what it checks: cookies, the content policy, and a request's origin."""

import hashlib
import hmac
from urllib.parse import quote, unquote, urlsplit

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from onefold.console.routing import ROOT
from onefold.errors import Forbidden
from onefold.public_url import PublicUrl

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
HTTPS_ONLY = {"Strict-Transport-Security": "max-age=31536000"}  # Over plain HTTP, browsers ignore it.


def headers(public_url: PublicUrl | None) -> dict[str, str]:
    """Under a path, the host is not ours to bind to HTTPS."""
    return HEADERS if public_url and public_url.path else HEADERS | HTTPS_ONLY


class Cookies:
    """Reads the request's cookies, and collects the reply's."""

    def __init__(self, event: Event, public_url: PublicUrl | None) -> None:
        self._given = {name: value for name, _, value in (cookie.partition("=") for cookie in event.cookies or ())}
        self.outgoing: list[str] = []
        if public_url:
            scheme, port, path = public_url.scheme, public_url.port, public_url.path
        elif event.headers.get("x-forwarded-proto") == "http":  # This is the one-machine host.
            host = event.headers.get("host", "").rpartition("]")[2]
            scheme, port, path = "http", "".join(filter(str.isdecimal, host.partition(":")[2])), ""
        else:
            scheme, port, path = "https", "", ""
        name = f"onefold{port}-"  # Browsers share a host's cookies among its ports, and each may have a server.
        if scheme == "http":
            self._prefix, self._scope = name, f"Path={path}{ROOT}"
        elif path:  # A `__Host-` cookie would be sent to every other application on the host.
            self._prefix, self._scope = f"__Secure-{name}", f"Path={path}{ROOT}; Secure"
        else:
            self._prefix, self._scope = f"__Host-{name}", "Path=/; Secure"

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


def require_same_origin(event: Event, public_url: PublicUrl | None) -> None:
    """This guards signing in too, where there is no session yet to make a form token from."""
    site, origin = event.headers.get("sec-fetch-site"), event.headers.get("origin")
    if site:
        ours = site == "same-origin"
    elif origin and public_url:
        ours = origin == public_url.origin
    else:
        ours = not origin or urlsplit(origin).netloc == event.headers.get("host")
    if not ours:
        raise Forbidden("The console takes forms only from its own pages.", code="cross_site")
