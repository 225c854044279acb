"""Every reply fits in Lambda's 6 MB, or nothing was written. `Api` and `Console` answer 502 for one that does not."""

import base64
import json
import random

import pytest

from onefold.console.routing import url
from onefold.web import payloads
from onefold.workspaces import idempotency, keys
from tests.console.support import Console
from tests.support.subscribers import Subscriber, run_routing

GZIP = {"Accept-Encoding": "gzip, br"}
KEY = {"Idempotency-Key": "first"}
# The request fits. The answer adds each record's id, times and blank fields, and does not.
LARGE_BATCH = {"data": [{"custom": {"text": '"' * 500 + "x" * 4100}}] * 1000}
WORST_TO_ESCAPE = {"quotes": '"' * 60_000, "controls": "\1" * 20_000, "emoji": "😀" * 30_000}


def noise(length, seed=0):
    """Text that hardly compresses."""
    return base64.b85encode(random.Random(seed).randbytes(length)).decode()[:length]


@pytest.mark.parametrize("headers", [{}, KEY, {"Accept-Encoding": "gzip;q=0, identity"}])
def test_a_batch_whose_answer_would_not_fit_is_refused_with_nothing_written(api, sql, runtime, headers):
    problem = api.post("/contacts/batch", LARGE_BATCH, headers=headers, expect=413)
    assert problem["code"] == "reply_too_large"
    assert "limit of 6 MB" in problem["detail"]
    assert "Nothing was changed" in problem["detail"]
    for table in "contacts", "events", "saved_responses":
        assert sql(f"SELECT count(*) FROM onefold.{table}") == [{"count": 0}]
    assert not runtime.nudges.sent


def test_a_large_answer_is_compressed_and_a_repeat_gets_it_whatever_it_accepts(api, sql):
    first = api.request("POST", "/v1/contacts/batch", LARGE_BATCH, GZIP | KEY)
    assert (first.status, first.headers["Content-Encoding"], len(first.json["data"])) == (201, "gzip", 1000)
    for headers in GZIP | KEY, KEY:
        repeat = api.request("POST", "/v1/contacts/batch", LARGE_BATCH, headers)
        assert (repeat.status, repeat.text == first.text) == (201, True)
    assert sql("SELECT count(*) FROM onefold.contacts") == [{"count": 1000}]


def test_an_answer_saved_before_there_was_a_limit_says_that_its_request_was_carried_out(api, runtime):
    with runtime.transaction() as tx:
        caller = keys.authenticate(tx, api.key)
    with runtime.transaction(caller.workspace_id, caller.key_id) as tx:
        idempotency.once(tx, "/v1/contacts", "first", b"{}", lambda: json.dumps(noise(7_000_000)))
    assert "was carried out" in api.post("/contacts", {}, headers=KEY, expect=409)["detail"]


@pytest.mark.parametrize("text", WORST_TO_ESCAPE.values(), ids=WORST_TO_ESCAPE)
def test_lists_pulls_and_exports_of_the_largest_records_come_in_pages_that_fit(api, runtime, text):
    puller = Subscriber(api, kind="pull")
    for _ in range(6):
        api.post("/contacts/batch", {"data": [{"job_title": text}] * 10})
    run_routing(runtime)
    assert len(api.items("/contacts", limit=1000)) == 60
    assert puller.pull(limit=1000)["data"]
    for format in "csv", "jsonl":
        assert api.get("/export", format=format)["rows"]


def test_a_refusal_does_not_quote_megabytes_of_the_request(api):
    problem = api.post("/keys", {"role": "reader", "x" * 4_000_000: 1}, expect=422)
    assert problem["detail"].endswith("is not a known field")


def test_the_page_of_an_organization_with_the_largest_of_everything_fits(api, runtime):
    id = api.organization(name="Acme")["id"]
    for seed in range(20):
        api.contact(job_title=noise(120_000, seed), organizations=[{"id": id}])
        api.organization(name=noise(120_000, seed), parent_id=id)
        api.post(f"/organizations/{id}/notes", {"text": noise(100_000, seed)})
    assert "Organizations below it" in Console(runtime, api.key).get(url("show_record", id)).text


def test_a_console_page_that_would_not_fit_names_the_limit(api, runtime, monkeypatch):
    id = api.contact(job_title=noise(120_000))["id"]
    monkeypatch.setattr(payloads, "MAX_PAYLOAD_BYTES", 150_000)
    assert "limit of 6 MB" in Console(runtime, api.key).get(url("show_record", id), 413).text
