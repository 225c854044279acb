"""A number in `custom` is the same number wherever it goes."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onefold.jsontext import from_json, from_users_json, to_json
from tests.imports.support import Importer
from tests.support import merges
from tests.support.subscribers import Subscriber, deliver

CUSTOM = '{"balance":12345678901234567.89,"price":1.10,"nested":[{"tiny":0.10000000000000000000001}]}'


def create(api, custom=CUSTOM):
    return api.post("/contacts", f'{{"first_name":"Ada","custom":{custom}}}'.encode())


@given(st.decimals(min_value=-(10**40), max_value=10**40, places=30) | st.integers())
def test_any_number_survives_being_written_and_read(number):
    assert from_json(to_json([number])) == from_users_json(f"[{number}]") == [number]


def test_reads_webhooks_pulls_and_exports_have_every_digit(api, runtime, receiver):
    hook, puller = Subscriber(api, receiver.url), Subscriber(api)
    id = create(api)["id"]
    deliver(runtime)
    (delivery,) = api.items("/deliveries", subscription_id=hook.subscription["id"])
    for path in f"/contacts/{id}", "/contacts", f"/deliveries/{delivery['id']}", f"{puller.connection_path}/pull":
        assert CUSTOM in api.request("GET", f"/v1{path}").text, path
    assert CUSTOM.encode() in receiver.requests[0].body
    assert CUSTOM in api.get("/export", format="jsonl")["content"]


def test_an_edit_of_another_field_and_a_merge_keep_every_digit(api):
    absorbed = create(api)
    assert CUSTOM in api.request("PATCH", f"/v1/contacts/{absorbed['id']}", {"job_title": "CTO"}).text
    survivor = merges.merge(api, api.contact(), absorbed)
    assert CUSTOM in api.request("GET", f"/v1/contacts/{survivor['id']}").text


def test_numbers_that_differ_only_in_their_last_digit_are_a_conflict_and_a_change(api):
    one, other = create(api, '{"n":12345678901234567.89}'), create(api, '{"n":12345678901234567.88}')
    assert [each["field"] for each in merges.plan(api, one, other)["conflicts"]] == ["custom.n"]
    assert api.patch(f"/contacts/{one['id']}", b'{"custom":{"n":12345678901234567.88}}')["version"] == 2


@pytest.mark.parametrize(
    ("op", "value", "status"),
    [("eq", "12345678901234567.89", "pending"), ("eq", "12345678901234567.88", "skipped_filter"),
     ("gt", "12345678901234567.88", "pending"), ("lt", "12345678901234568", "pending")],
)  # fmt: skip
def test_a_filter_compares_every_digit(api, runtime, op, value, status):
    puller = Subscriber(api)
    filter = f'{{"field":"custom.balance","op":"{op}","value":{value}}}'
    api.patch(puller.path, f'{{"version":1,"filter":{filter}}}'.encode())
    create(api)
    deliver(runtime)
    assert puller.statuses() == [status]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_is_imported_with_every_digit(api, stranger, format):
    create(api)
    Importer(stranger).run(api.get("/export", format=format)["content"].encode())
    (contact,) = json.loads(stranger.request("GET", "/v1/contacts").text, parse_float=Decimal)["data"]
    assert contact["custom"] == json.loads(CUSTOM, parse_float=Decimal)


@pytest.mark.parametrize("number", ["1e309", "1e-1001", "1e-99999999999999999999999", "0." + "1" * 1001], ids=len)
def test_a_number_that_could_not_be_read_back_is_refused_by_name(api, number):
    refusal = api.post("/contacts", f'{{"custom":{{"n":{number}}}}}'.encode(), expect=422)
    assert refusal["errors"][0]["field"] == "custom.n"


def test_a_row_whose_numbers_are_only_spelled_otherwise_is_the_same_row(api):
    importer = Importer(api)
    importer.run(b'{"first_name": "Ada", "last_name": "Byron", "price": 1.5}')
    importer.run(b'{"first_name": "Ada", "last_name": "Byron", "price": 1.50}')
    assert [contact["version"] for contact in importer.contacts()] == [1]


def test_the_longest_whole_number_that_is_taken_can_be_read_back(api):
    custom = f'{{"n":-{"9" * 4300}}}'
    assert custom in api.request("GET", f"/v1/contacts/{create(api, custom)['id']}").text
    assert api.post("/contacts", f'{{"custom":{{"n":{"9" * 4301}}}}}'.encode(), expect=422)
