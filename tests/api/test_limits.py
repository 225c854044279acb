"""Each limit through a real server, whose processes may take little memory and little CPU time.

Past either cap a process fails or is killed, and the answer is a 500 or a 503 in place of the refusal.
"""

import json
import re
import resource
from contextlib import suppress
from pathlib import Path

import pytest

from onefold.client import ApiError
from tests.e2e.machine import Machine
from tests.e2e.processes import descendants

MB = 2**20
MORE_MEMORY = 400 * MB
MORE_CPU_SECONDS = 10
AS_JSON = {"Content-Type": "application/json"}
CONDITION = {"field": "last_name", "op": "exists"}


def cap(pid):
    """Allows the process only so much more than it has had."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[5])
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    caps = {
        resource.RLIMIT_DATA: pages * resource.getpagesize() + MORE_MEMORY,
        resource.RLIMIT_CPU: ticks // 100 + MORE_CPU_SECONDS,
    }
    for kind, most in caps.items():
        resource.prlimit(pid, kind, (most, resource.RLIM_INFINITY))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Machine(home).serve(home / "data") as server:
        yield server


@pytest.fixture
def api(server):
    server.api.get("/v1/workspace")
    for pid in {server.process.pid} | descendants(server.process.pid):
        with suppress(OSError):  # It has ended meanwhile.
            if "postgres" not in Path(f"/proc/{pid}/comm").read_text():
                cap(pid)
    return server.api


@pytest.fixture(scope="module")
def subscription(server):
    """All of a new subscription but its filter."""
    events = ["contact.created", "contact.updated"]
    integration = server.api.post("/v1/integrations", {"name": "Billing", "events": events})
    consent = server.api.post("/v1/installations", {"integration_id": integration["id"], "accepted_events": events})
    connection = server.api.post("/v1/connections", {"installation_id": consent["id"], "kind": "pull"})
    return {"connection_id": connection["id"], "event_type": events[0]}


def refusal(api, path, body):
    """The status and the detail. A body that is text is sent as it is."""
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    with pytest.raises(ApiError) as caught:
        api.send("POST", f"/v1{path}", content, headers=AS_JSON)
    return f"{caught.value.status} {caught.value.problem['detail']}"


def nested(depth, inner, key):
    for _ in range(depth):
        inner = {key: inner}
    return inner


def filling(item):
    """As many of the item as fit in a body."""
    return ",".join([item] * ((5 * MB - 200) // (len(item) + 1)))


def test_a_body_may_have_5_mb_and_no_more(api):
    assert api.send("POST", "/v1/contacts", b'{"first_name": "Ada"}'.ljust(5 * MB), headers=AS_JSON)
    for size in 5 * MB + 1, 50 * MB:
        assert refusal(api, "/contacts", " " * size) == "413 The request's body is over the limit of 5 MB."


def test_a_request_may_have_6_mb_once_it_is_escaped_or_in_base64(api):
    quotes = {"data": [{"custom": {"text": '"' * 2000}}] * 1000}
    assert re.match("413 .* limit of 6 MB .* escaped", refusal(api, "/contacts/batch", quotes))
    with pytest.raises(ApiError, match=r"limit of 6 MB .* base64"):
        api.send("POST", "/v1/contacts", b"{}".ljust(5 * MB), headers={"Content-Type": "application/octet-stream"})


def test_a_record_may_have_128_kb_and_no_more(api):
    assert api.post("/v1/contacts", {"custom": {"text": "x" * 127 * 1024}})
    emails = [f"å@{number}.no" for number in range(240_000)]
    for path, body in [
        ("/contacts", {"custom": {"text": "x" * 128 * 1024}}),
        ("/contacts", {"emails": emails}),
        ("/contacts/check", {"emails": emails}),
        ("/contacts/batch", {"data": [{"emails": emails}]}),
        ("/contacts", f'{{"tags": [{filling("1")}]}}'),
        ("/organizations", f'{{"custom": {{"lists": [{filling("[]")}]}}}}'),
    ]:
        assert re.match("422 .* over the limit of 128 KB", refusal(api, path, body))


def test_a_custom_value_may_be_8_deep_and_no_more(api):
    assert api.post("/v1/contacts", {"custom": {"value": nested(8, 1, "in")}})
    for depth in 9, 200:
        assert re.match("422 custom: .*nested", refusal(api, "/contacts", {"custom": {"a": nested(depth, 1, "in")}}))
    assert re.match("422 body: .* may be 8 deep", refusal(api, "/contacts", '{"custom": ' + "[" * 4 * MB))


def test_a_filter_may_be_8_deep_with_100_conditions_and_no_more(api, subscription):
    def with_filter(filter):
        return subscription | {"filter": filter}

    assert "deeper than the limit of 8" in refusal(api, "/subscriptions", with_filter(nested(8, CONDITION, "not")))
    assert re.match("422 filter.*nested", refusal(api, "/subscriptions", with_filter(nested(500, CONDITION, "not"))))
    for count in 101, 100_000:
        too_many = with_filter({"any": [CONDITION] * count})
        assert refusal(api, "/subscriptions", too_many) == "422 filter: has more than the limit of 100 conditions"
    assert api.post("/v1/subscriptions", with_filter(nested(6, {"any": [CONDITION] * 100}, "not")))


def test_an_import_may_have_1_gb_and_no_more(api):
    assert api.post("/v1/imports", {"filename": "people.csv", "size": 2**30})
    assert re.match("413 .* limit of 1 GB", refusal(api, "/imports", {"filename": "people.csv", "size": 2**30 + 1}))


def test_a_body_full_of_errors_is_refused_as_cheaply_as_any(api):
    wrong_record = {"external_ids": [{}] * 1200}
    unknown_fields = dict.fromkeys(range(350_000), 0)
    assert "422 data.0.external_ids.0" in refusal(api, "/contacts/batch", {"data": [wrong_record] * 1000})
    assert "422 data: " in refusal(api, "/contacts/batch", f'{{"data": [{filling("{}")}]}}')
    assert "422 record_ids.0" in refusal(api, "/duplicates/any/dismiss", f'{{"record_ids": [{filling("1")}]}}')
    assert "422 body: has 350,000 fields" in refusal(api, "/keys", unknown_fields)
    assert "choices.0" in refusal(api, "/merge-plans/any/refresh", {"choices": unknown_fields})


def test_a_batch_with_many_values_is_read_like_a_small_one(api):
    record = {"first_name": " Ada ", "address": {"city": "Oslo"}, "tags": ["a", "A"], "custom": {"n": [2**64] * 400}}
    (alone,), many = (api.post("/v1/contacts/batch", {"data": [record] * count})["data"] for count in (1, 100))
    assert [many[-1][field] for field in record] == [alone[field] for field in record]
    assert alone["custom"] == record["custom"]
