import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from onefold.console.display import formats
from onefold.console.routing import url
from onefold.db import Database


def test_the_root_leads_to_the_console_and_an_unknown_path_to_a_page(console):
    assert console.get("/").address == "/console"
    assert "Nothing is here" in console.get("/console/nothing", 404).text
    console.get("/console/static/1/../../app.py", 404)


def test_without_a_database_the_page_says_so_and_still_has_its_styles(console, runtime, tmp_path):
    console.runtime = replace(runtime, database=Database(f"host={tmp_path}"))
    page = console.get(url("show_overview"), 503)
    assert page.headers["X-Request-Id"] in page.text
    files = re.findall(r'"(/console/static/[^"]+)"', page.html)
    assert {console.get(each).headers["Cache-Control"] for each in files} == {"public, max-age=31536000, immutable"}
    assert console.get("/console/static/another-release/base.css").headers["Cache-Control"] == "no-store"


def test_a_message_is_shown_once_and_a_scripts_request_does_not_use_it_up(console, api):
    ann = api.contact(first_name="Ann")
    form = {"token": console.token, "version": 1}
    sent = console.request("POST", url("delete_record", ann["id"]), form, {"X-Onefold-Script": "1"})
    assert sent.status == 204
    console.request("GET", sent.headers["Location"], headers={"X-Onefold-Script": "1"})
    assert ["was deleted" in console.get(sent.headers["Location"]).text for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(1, "just now"), (50, "1 min ago"), (3590, "1 h ago"), (86_000, "1 day ago"), (-30, "in 30 s"), (-7200, "in 2 h")],
)
def test_times_are_told_from_now(seconds, text):
    now = datetime(2030, 5, 6, tzinfo=UTC)
    assert formats.relative(now - timedelta(seconds=seconds), now) == text


def test_a_score_is_never_rounded_up():
    assert [formats.percent(share) for share in (0.9999, 0.899, 0.29, 1)] == ["99%", "89%", "29%", "100%"]
