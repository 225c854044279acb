"""A refusal speaks of what the person sees: names and labels, and no id, API field or wording of pydantic's."""

import html
import re

import pytest

from onefold.console.display.refusals import ID
from onefold.console.routing import CONSOLE, find, url
from onefold.ids import new_id
from onefold.web.routing import ANYONE
from tests.support.subscribers import Subscriber

JARGON = re.compile(
    rf"{ID}|_…|`\w+`|\[key\]|\^|\b\w+_(ids?|events|limit|flight|size|failures)\b|\b(manifest|version \d|cursor)"
    r"|\b(Input|String|List|Value|Dictionary) should|Field required|after validation|Extra inputs"
)


def said(page):
    problem = re.search(r'<div id="problem".*?</div>', page.html, re.DOTALL)[0]
    return [html.unescape(line) for line in re.findall(r"<p[^>]*>(.*?)</p>", problem, re.DOTALL)]


def forms_of(console, sample):
    """One form for each route that any page offers."""
    forms = {}
    for name, route in CONSOLE.routes.items():
        if route.method == "GET" and route.roles is not ANYONE:
            for method, action, fields in console.get(sample.address(name)).forms:
                if method == "post":
                    forms.setdefault(find("POST", action.partition("?")[0])[0].name, (action, fields))
    del forms["sign_out"]
    return forms


def with_wrong_entries(fields):
    for name in [name for name in dict(fields) if name not in ("token", "version")][:4]:
        for wrong in "-7", "x" * 600:
            yield [*(each for each in fields if each[0] != name), (name, wrong)]


def test_every_form_is_refused_plainly_with_wrong_entries_and_from_a_second_tab(console, sample):
    """Later forms also meet what the earlier ones changed or removed."""
    forms, lines = forms_of(console, sample), set()
    wrong = [(action, each) for action, fields in forms.values() for each in with_wrong_entries(fields)]
    for action, fields in [*wrong, *(form for name, form in forms.items() if name != "revoke_key" for _ in range(2))]:
        page = console.request("POST", action, fields)
        assert page.status < 500, action
        lines.update(said(page) if page.status >= 400 else ())
    assert len(lines) > 30
    assert not [line for line in lines if JARGON.search(line)]


def test_a_refusal_names_things_and_labels_fields(api, console, receiver):
    hook = Subscriber(api, receiver.url, name="Live <b>")
    connection, installation = hook.connection["id"], hook.installation["id"]
    page = console.post(url("uninstall", installation), 409)
    assert said(page) == ["“Live <b>” is still connected. Disconnect every connection first."]
    assert "<b>" not in page.html

    page = console.post(url("edit_connection", connection), 422, version=1, max_in_flight=900, name="n" * 201)
    assert said(page) == ["Name: is longer than the limit of 200 characters", "Requests at once: must be at most 256"]
    page = console.post(url("edit_connection", connection), 409, version=7, name="Other")
    assert said(page) == ["This has changed since you opened the page. Reload it to see how."]
    assert said(console.get(url("show_connection", new_id("connection")), 404)) == ["There is no such connection."]


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ({"survivor_id": "a" * 501, "absorbed_ids": ["b"]}, "survivor_id: is longer than the limit of 500 characters"),
        ({"survivor_id": "a", "absorbed_ids": []}, "absorbed_ids: needs at least 1"),
        ({"survivor_id": "", "absorbed_ids": ["b"]}, "survivor_id: cannot be blank"),
        ({"survivor_id": 7, "absorbed_ids": ["b"]}, "survivor_id: must be text"),
        ({"absorbed_ids": ["b"]}, "survivor_id: is needed"),
    ],
)
def test_the_api_is_as_plain_and_keeps_its_own_names_for_fields(api, body, detail):
    assert api.post("/merge-plans", body, expect=422)["detail"] == detail
