"""The console and the API under ONEFOLD_PUBLIC_URL."""

import html
import json
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from onefold.console import assets
from onefold.console.routing import CONSOLE, links_under, url
from onefold.public_url import PublicUrl
from onefold.settings import Settings
from tests.console.support import Console

PATH = "/apps/crm"
ATTRIBUTE_WITH_PATH = re.compile(r'(?<!data-key)(?<!data-copy)="(/[^"]*)"')  # Neither of those is followed.


def serve_at(runtime, public_url):
    runtime.settings = runtime.settings.model_copy(update={"public_url": PublicUrl.parse(public_url)})


def test_every_link_form_and_redirect_stays_under_the_path(runtime, workspace, sample):
    serve_at(runtime, f"https://example.com{PATH}")
    console = Console(runtime, workspace.key)
    # The writes come after the reads, whose records they may remove, and signing out comes last.
    order = sorted(CONSOLE.routes.values(), key=lambda route: (route.method, route.name == "sign_out"))
    paths, shown = set(), 0
    for route in order:
        body = {"token": console.token} if route.method == "POST" else None
        page = console.request(route.method, PATH + sample.address(route.name), body)
        assert page.status < 500, route.name
        shown += page.status == 200
        found = {*map(html.unescape, ATTRIBUTE_WITH_PATH.findall(page.html)), page.headers.get("Location")} - {None}
        assert not [each for each in found if not each.startswith(f"{PATH}/") or each.count(PATH) > 1], route.name
        paths |= found
    assert shown > 40
    for file in {each for each in paths if "/static/" in each} | ({f"{PATH}/openapi.json"} & paths):
        console.get(file)


def test_no_template_script_or_style_names_a_path_itself():
    """The crawl above sees only the branches that its workspace takes."""
    rooted = re.compile(r"""(["'`(]|https?://[^/\s"]+)/(console|v1|openapi\.json|health)\b""")
    files = [*Path(assets.FOLDER).iterdir(), *assets.FOLDER.with_name("templates").rglob("*.html")]
    assert [file.name for file in files if rooted.search(re.sub(r"public\(.*?\)", "", file.read_text()))] == []


def test_signing_in_returns_to_the_page_that_was_asked_for_and_to_no_other_application(runtime, workspace):
    serve_at(runtime, f"https://example.com{PATH}")
    console, wanted = Console(runtime), f"{PATH}/console/keys?limit=5"
    with links_under(PATH):
        sign_in = url("sign_in")
    assert console.submit(console.get(wanted), sign_in, key=workspace.key).address == wanted
    for elsewhere in "/console/keys", "/apps/other", f"{PATH}/console/../../other", f"{PATH}/consoles":
        page = console.request("POST", sign_in, {"key": workspace.key, "next": elsewhere})
        assert page.headers["Location"] == f"{PATH}/console"
    for start in PATH, f"{PATH}/", "/":
        assert console.request("GET", start).headers["Location"] == f"{PATH}/console"
    assert console.request("GET", f"{PATH}x/console").status == 404


@pytest.mark.parametrize(
    ("public_url", "name", "scope", "binds_host"),
    [
        ("https://example.com", "__Host-onefold-session", "Path=/; Secure", True),
        ("https://example.com:8443/crm/", "__Secure-onefold8443-session", "Path=/crm/console; Secure", False),
        ("http://example.com/crm", "onefold-session", "Path=/crm/console", False),
    ],
)
def test_the_cookie_follows_the_public_url_whatever_the_headers_say(
    runtime, workspace, public_url, name, scope, binds_host
):
    serve_at(runtime, public_url)
    headers = {"host": "127.0.0.1:8420", "x-forwarded-proto": "http"}
    page = Console(runtime).request("POST", url("sign_in"), {"key": workspace.key}, headers)
    assert re.fullmatch(rf"{name}=[\w-]+; {scope}; HttpOnly; SameSite=Lax", page.cookies[0])
    assert ("Strict-Transport-Security" in page.headers) == binds_host


def test_forms_are_taken_from_the_public_origin_alone(runtime, workspace):
    serve_at(runtime, "HTTPS://Example.com:443/crm")
    origins = "https://example.com", "http://example.com", "https://example.com:8443", "http://127.0.0.1:8420", "null"
    pages = [
        Console(runtime).request(
            "POST", url("sign_in"), {"key": workspace.key}, {"host": "127.0.0.1:8420", "origin": o}
        )
        for o in origins
    ]
    assert [page.status for page in pages] == [303, 403, 403, 403, 403]


def test_the_api_answers_with_or_without_the_path_and_names_its_public_url(runtime, api):
    serve_at(runtime, f"https://example.com{PATH}/")
    once = {"Idempotency-Key": "once"}
    replies = [api.request("POST", f"{path}/v1/contacts", {"first_name": "Ada"}, once) for path in (PATH, "")]
    assert [reply.json["id"] for reply in replies] == [api.get("/contacts")["data"][0]["id"]] * 2
    document = json.loads(api.request("GET", f"{PATH}/openapi.json").text)
    assert document["servers"] == [{"url": f"https://example.com{PATH}"}]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "example.com",
            "ftp://example.com",
            "https://",
            "https://me:hunter2@example.com",
            "https://example.com:99999",
        ),
        *(
            f"https://example.com{end}"
            for end in ("/a?b", "/a#b", "//a", "/a/../b", "/a;b", "/a b", "/console", "/v1/x")
        ),
    ],
)
def test_a_public_url_that_could_not_work_is_refused(monkeypatch, text):
    monkeypatch.setenv("ONEFOLD_PUBLIC_URL", text)
    with pytest.raises(ValidationError, match=r"must look like|cannot start with") as refusal:
        Settings()
    assert "hunter2" not in str(refusal.value)
