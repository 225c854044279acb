"""Calls the API in this process, with the events that API Gateway would send."""

import base64
import gzip
import json
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qsl, urlencode, urlsplit

from onefold.app import handle
from onefold_cli.host.gateway import body_fields, invoke_within_limits


def gateway_event(method, target, body=None, headers=None):
    """`body` is bytes, or anything that JSON can hold."""
    url = urlsplit(target)
    content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    content_type = "application/octet-stream" if isinstance(body, bytes) else "application/json"
    headers = {"content-type": content_type} | {name.lower(): value for name, value in (headers or {}).items()}
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": url.path,
        "rawQueryString": url.query,
        "queryStringParameters": dict(parse_qsl(url.query, keep_blank_values=True)),
        "headers": headers,
        "requestContext": {"stage": "$default", "requestId": "test", "http": {"method": method, "path": url.path}},
        **body_fields(content, headers["content-type"]),
    }


def invoke(runtime, event):
    """The reply, under Lambda's limits on the event and on the reply."""
    return invoke_within_limits(partial(handle, runtime), event)


def text_of(reply):
    return gzip.decompress(base64.b64decode(reply["body"])).decode() if reply.get("isBase64Encoded") else reply["body"]


@dataclass
class Reply:
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text) if self.text else None


class Api:
    """`get`, `post` and the rest take a path under /v1 and return the JSON. They expect success, or `expect`."""

    def __init__(self, runtime, key):
        self.runtime = runtime
        self.key = key

    def request(self, method, target, body=None, headers=None):
        headers = ({"Authorization": f"Bearer {self.key}"} if self.key else {}) | (headers or {})
        reply = invoke(self.runtime, gateway_event(method, target, body, headers))
        return Reply(reply["statusCode"], reply["headers"], text_of(reply))

    def call(self, method, path, body=None, *, expect=None, headers=None):
        reply = self.request(method, f"/v1{path}", body, headers)
        assert reply.status == expect if expect else reply.status < 300, f"{reply.status} {reply.text}"
        return reply.json

    def get(self, path, *, expect=None, **query):
        return self.call("GET", f"{path}?{urlencode(query)}" if query else path, expect=expect)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def put(self, path, body=None, **options):
        return self.call("PUT", path, body, **options)

    def patch(self, path, body=None, **options):
        return self.call("PATCH", path, body, **options)

    def delete(self, path, **options):
        return self.call("DELETE", path, **options)

    def items(self, path, **query):
        """Every item of a list, through all its pages."""
        page = self.get(path, **query)
        items = page["data"]
        while page["next_cursor"]:
            page = self.get(path, **query | {"cursor": page["next_cursor"]})
            items += page["data"]
        return items

    def with_key(self, key):
        return Api(self.runtime, key)

    def with_role(self, role):
        return self.with_key(self.post("/keys", {"role": role})["key"])

    def contact(self, **fields):
        return self.post("/contacts", fields, expect=201)

    def organization(self, **fields):
        return self.post("/organizations", fields, expect=201)
