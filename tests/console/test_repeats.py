"""A form that is sent again with its idempotency key does nothing twice."""

from onefold.console.routing import url
from tests.console.support import Console

SCRIPT = {"X-Onefold-Script": "1", "Idempotency-Key": "one"}


def send(console, address, **fields):
    return console.request("POST", address, {"token": console.token} | fields, SCRIPT)


def test_a_repeat_gets_the_first_reply_also_in_a_new_session(api, console, runtime):
    assert send(console, url("create_record"), emails="nope").status == 422
    first = send(console, url("create_record"), first_name="Ann")
    again = send(Console(runtime, api.key), url("create_record"), first_name="Ann")
    edited = send(console, url("create_record"), first_name="Anne")
    assert again.headers["Location"] == first.headers["Location"]
    assert (edited.status, first.headers["Location"] in edited.html) == (409, True)
    assert len(api.items("/contacts")) == 1


def test_a_page_is_repeated_until_an_erasure_since_it_may_show_anyone(api, console):
    first, again = (send(console, url("create_key"), role="reader") for _ in range(2))
    assert ("onefold_" in first.text, again.html) == (True, first.html)
    api.post(f"/contacts/{api.contact()['id']}/erase")
    assert send(console, url("create_key"), role="reader").status == 409
    assert len(api.items("/keys")) == 2
