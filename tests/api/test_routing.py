"""Which requests reach the API and which the console, and what each answers when no route takes one."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from onefold.records import reads

PROBLEM, HTML = "application/problem+json", "text/html; charset=utf-8"


@pytest.mark.parametrize(
    ("method", "path", "status", "content_type"),
    [
        ("GET", "/", 303, HTML),
        ("GET", "/console/sign-in/", 200, HTML),
        ("HEAD", "/console/sign-in", 200, HTML),
        ("PUT", "/console/sign-in", 404, HTML),
        ("GET", "/console/records/a%20b", 404, HTML),
        ("GET", "/consoles", 404, PROBLEM),
        ("GET", "/v1/contacts/", 404, PROBLEM),
        ("GET", "/v1/contacts/a\0b", 404, PROBLEM),
        ("HEAD", "/v1/contacts", 405, PROBLEM),
        ("PUT", "/v1/contacts/any", 405, PROBLEM),
        ("POST", "/health", 404, PROBLEM),
    ],
)
def test_a_request_is_answered_by_the_api_or_the_console(api, method, path, status, content_type):
    reply = api.request(method, path)
    assert (reply.status, reply.headers["Content-Type"]) == (status, content_type)
    assert reply.headers["X-Request-Id"].startswith("req_")


def test_a_parameter_is_decoded_once_and_may_hold_a_slash(api):
    assert "a/b%2F" in api.get("/contacts/a%2Fb%252F", expect=404)["detail"]


def test_overlapping_requests_in_threads_each_get_their_own_answer(api, monkeypatch):
    contacts = [api.contact(first_name=name) for name in ("Ada", "Bo")]
    both_inside, get = Barrier(2, timeout=30), reads.get

    def get_together(*arguments):
        both_inside.wait()
        return get(*arguments)

    monkeypatch.setattr(reads, "get", get_together)
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda each: api.request("GET", f"/v1/contacts/{each['id']}"), contacts))
    assert [reply.json for reply in replies] == contacts
    assert len({reply.headers["X-Request-Id"] for reply in replies}) == 2
