import subprocess
import sys

import pytest

from onefold.app import handle
from onefold.console.routing import url
from onefold.workspaces import sessions
from tests.console.support import Console
from tests.support.api import gateway_event
from tests.support.races import at_once
from tests.support.subscribers import Subscriber


def is_signed_in(console):
    return console.request("GET", url("list_pairs")).status == 200


def test_the_cookie_is_out_of_scripts_reach_and_neither_it_nor_the_key_is_stored(runtime, workspace, sql):
    console = Console(runtime)
    (cookie,) = console.request("POST", url("sign_in"), {"key": f" {workspace.key}\n"}).cookies
    assert cookie.startswith("__Host-")
    assert {"HttpOnly", "SameSite=Lax", "Secure"} < set(cookie.split("; "))
    assert workspace.key not in cookie
    assert next(iter(console.cookies.values())) not in str(sql("SELECT * FROM onefold.sessions"))


def test_two_servers_on_one_machine_keep_their_cookies_apart(runtime, workspace):
    console = Console(runtime)
    for port in 8420, 8421:
        headers = {"host": f"127.0.0.1:{port}", "x-forwarded-proto": "http"}
        (cookie,) = console.request("POST", url("sign_in"), {"key": workspace.key}, headers).cookies
        assert "Secure" not in cookie
    assert len(console.cookies) == 2


def test_a_wrong_key_a_pull_key_and_another_sites_form_do_not_sign_in(api):
    console = Console(api.runtime)
    assert "not known" in console.post(url("sign_in"), expect=401, key="onefold_wrong").text
    assert "pull key" in console.post(url("sign_in"), expect=403, key=Subscriber(api).connection["key"]).text
    assert console.request("POST", url("sign_in"), {"key": api.key}, {"Sec-Fetch-Site": "cross-site"}).status == 403
    assert not console.cookies


def test_signing_in_returns_to_the_page_that_was_asked_for(runtime, workspace):
    console, wanted = Console(runtime), url("list_records", q="Søren & co")
    assert console.submit(console.get(wanted), url("sign_in"), key=workspace.key).address == wanted


@pytest.mark.parametrize("place", ["https://elsewhere.example", "//elsewhere.example", "/console/..//x", "/console\n"])
def test_signing_in_leads_nowhere_else(runtime, workspace, place):
    page = Console(runtime).request("POST", url("sign_in"), {"key": workspace.key, "next": place})
    assert page.headers["Location"] == "/console"


def test_signing_out_ends_the_session_even_for_a_copy_of_its_cookie(console):
    copy = dict(console.cookies)
    assert "Signed out." in console.post(url("sign_out")).text
    console.cookies = copy
    assert not is_signed_in(console)


def test_sessions_and_links_expire_and_are_cleared_out(console, runtime, workspace, clock, sql):
    link, late = sessions.sign_in_link(runtime, "", workspace.key), Console(runtime)
    clock.advance(hours=12)
    assert not is_signed_in(console)
    assert "has expired" in late.get(link).text
    Console(runtime, workspace.key)
    assert len(sql("SELECT hash FROM onefold.sessions")) == 1


def test_a_link_signs_in_one_browser_however_many_follow_it_at_once(runtime, workspace):
    link, browsers = sessions.sign_in_link(runtime, "", workspace.key), [Console(runtime) for _ in range(4)]
    browsers[0].cookies = {"__Host-onefold-session": link.partition("=")[2]}
    assert not is_signed_in(browsers[0])
    at_once(*(lambda each=each: each.request("GET", link) for each in browsers))
    assert sum(map(is_signed_in, browsers)) == 1


def test_a_new_key_is_shown_once_and_revoking_it_signs_it_out(console, runtime, api):
    shown = console.post(url("create_key"), role="editor", name="Steward")
    secret = next(word for word in shown.text.split() if word.startswith("onefold_"))
    steward = Console(runtime, secret)
    assert secret not in console.post(url("revoke_key", api.get("/keys")["data"][-1]["id"])).html
    assert not is_signed_in(steward)


def test_the_api_starts_without_the_console():
    code = "import sys, onefold.app; print({'jinja2', 'onefold.console'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_link_ends_the_session_that_it_replaces(console, runtime, workspace):
    copy = dict(console.cookies)
    console.get(sessions.sign_in_link(runtime, "", workspace.key))
    assert is_signed_in(console)
    console.cookies = copy
    assert not is_signed_in(console)


def test_signing_in_behind_api_gateway_with_other_cookies_and_a_body_that_is_not_base64(runtime, workspace):
    host = "a1b2.execute-api.eu-west-1.amazonaws.com"
    headers = {"host": host, "origin": f"https://{host}", "x-forwarded-proto": "https"}
    form = {"body": f"key={workspace.key}", "isBase64Encoded": False}
    reply = handle(runtime, gateway_event("POST", url("sign_in"), None, headers) | form)
    assert "max-age" in reply["headers"]["Strict-Transport-Security"]
    cookie, *attributes = reply["cookies"][0].split("; ")
    assert set(attributes) == {"Path=/", "Secure", "HttpOnly", "SameSite=Lax"}

    def status(*cookies):
        return handle(runtime, gateway_event("GET", "/console", None, headers) | {"cookies": cookies})["statusCode"]

    assert status("bare", "other=a=b", cookie) == 200
    assert status(cookie.removeprefix("__Host-")) == 303  # A neighbouring host could have set that one.
