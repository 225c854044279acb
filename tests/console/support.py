"""A browser without scripts: it calls the console in this process, keeps cookies, and fills in a page's own forms."""

import html
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from onefold.console.routing import url
from tests.support.api import gateway_event, invoke, text_of


@dataclass
class Page:
    status: int
    headers: dict
    cookies: list
    html: str
    address: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    @property
    def forms(self):
        """(method, action, fields) for each form, with the fields that a browser would send untouched."""
        reader = _FormReader()
        reader.feed(self.html)
        return reader.forms


class Console:
    def __init__(self, runtime, key=None):
        self.runtime = runtime
        self.cookies = {}
        self.token = ""
        if key:
            self.token = self._sign_in(key)

    def _sign_in(self, key):
        self.request("POST", url("sign_in"), {"key": key})
        return re.search(r'name="token" value="(\w+)"', self.get(url("list_connections")).html)[1]

    def request(self, method, address, body=None, headers=None):
        """One exchange. `body` is bytes, or a form's fields."""
        content = body if isinstance(body, bytes) else urlencode(body or {}, doseq=True).encode()
        usual = {"host": "onefold.example", "content-type": "application/x-www-form-urlencoded"}
        event = gateway_event(method, address, content, usual | (headers or {}))
        reply = invoke(self.runtime, event | {"cookies": [f"{name}={value}" for name, value in self.cookies.items()]})
        cookies = reply.get("cookies", [])
        for cookie in cookies:
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(cookie).items()}
        return Page(reply["statusCode"], reply["headers"], cookies, text_of(reply), address)

    def get(self, address, expect=200):
        return self._follow(self.request("GET", address), expect)

    def post(self, address, expect=200, **fields):
        return self._follow(self.request("POST", address, {"token": self.token} | fields), expect)

    def submit(self, page, action, expect=200, **changes):
        """Sends the page's form for this address, with some of its fields changed."""
        method, action, fields = next(form for form in page.forms if form[1].partition("?")[0] == action)
        fields = [*(pair for pair in fields if pair[0] not in changes), *changes.items()]
        if method == "get":
            return self.get(f"{action}?{urlencode(fields, doseq=True)}", expect)
        return self._follow(self.request("POST", action, fields), expect)

    def _follow(self, page, expect):
        while page.status == 303:
            page = self.request("GET", page.headers["Location"])
        assert page.status == expect, f"{page.status} {page.text[-600:]}"
        return page


class _FormReader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms = []
        self._open = None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append((given.get("method", "get"), given.get("action", ""), []))
        elif tag == "input" and "name" in given:
            if given.get("type") not in ("checkbox", "radio") or "checked" in given:
                self._add(given["name"], re.sub("[\r\n]", "", given.get("value", "")))
        elif tag in ("textarea", "select"):
            self._open = (tag, given["name"])
        elif tag == "option" and "selected" in given:
            self._add(self._open[1], given["value"])

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self._add(self._open[1], data.removeprefix("\n").replace("\n", "\r\n"))
            self._open = None

    def _add(self, name, value):
        self.forms[-1][2].append((name, value))
