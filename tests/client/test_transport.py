import math
import pickle
import socket
import ssl
from decimal import Decimal
from itertools import islice

import pytest
import trustme

from onefold.client import ApiError, Onefold, OnefoldError, UnreachableError
from tests.client.proxy import LOSE_THE_ANSWER, PASS, Proxy
from tests.support.subscribers import add_contacts

UNAVAILABLE = (503, {"code": "unavailable", "detail": "The database is unavailable."})


def test_a_list_is_followed_to_its_last_page_and_no_further_than_it_is_read(api, proxy):
    made = add_contacts(api, 5)
    assert list(proxy.client().list_contacts(page_size=2)) == made
    assert len(proxy.seen) == 3
    assert list(islice(proxy.client().list_contacts(page_size=2), 2)) == made[:2]
    assert len(proxy.seen) == 4


def test_ids_and_queries_stay_text_and_numbers_exact(proxy):
    custom = {"big": 2**70, "balance": Decimal("0.1000000000000000000001")}
    client = proxy.client()
    client.upsert_contact({"source": "crm", "id": "a/b?c#d&e,f", "custom": custom})
    assert client.get_contact("crm:a/b?c#d&e,f")["custom"] == custom
    assert len(list(client.list_contacts(source="crm", external_id="a/b?c#d&e,f"))) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda client: client.remove_contact_note("..", "x"), "cannot be an id"),
        (lambda client: client.get_contact(""), "cannot be an id"),
        (lambda client: client.edit_contact("x", {"custom": {"a": [math.nan]}}), "NaN"),
        (lambda client: client.create_contact({"first_name": "\udc80"}), "UTF-8"),
        (lambda client: client.create_contact({}, idempotency_key=""), "idempotency key"),
        (lambda client: client.create_contact({}, idempotency_key="a\nb"), "idempotency key"),
    ],
)
def test_what_a_request_cannot_carry_is_refused_before_it_is_sent(proxy, call, message):
    with pytest.raises(OnefoldError, match=message):
        call(proxy.client())
    assert proxy.seen == []


def test_what_a_newer_server_adds_passes_through(proxy):
    newer = {"id": "merge_1", "status": "paused", "lane": {"number": 2}}
    proxy.faults = [(200, newer), (200, {"data": [newer], "next_cursor": None, "total": 1})]
    assert proxy.client().get_merge("merge_1") == newer
    assert list(proxy.client().list_merges()) == [newer]


def test_a_post_is_carried_out_once_however_many_answers_are_lost(api, proxy, waits):
    proxy.faults = [LOSE_THE_ANSWER, UNAVAILABLE, LOSE_THE_ANSWER]
    client = proxy.client()
    made = client.create_contact({"first_name": "Ann"})
    assert (api.items("/contacts"), len(proxy.seen)) == ([made], 4)
    assert waits == sorted(waits)
    assert client.create_contact({"first_name": "Ann"}) != made


def test_a_callers_own_key_also_covers_a_later_run(proxy):
    first, second = (proxy.client().create_contact({"first_name": "Ann"}, idempotency_key="order 7") for _ in "ab")
    assert first == second


def test_retries_end_and_without_them_no_answer_is_saved(proxy, waits):
    proxy.faults = [UNAVAILABLE] * 3
    with pytest.raises(ApiError, match="unavailable"):
        proxy.client(retries=2).get_workspace()
    proxy.client(retries=0).create_contact({})
    assert proxy.seen[3:] == [("POST", "/v1/contacts", None)]


def test_retry_after_is_obeyed_unless_it_is_long(proxy, waits):
    proxy.faults = [(429, b"", {"Retry-After": "7"}), (429, b"", {"Retry-After": "3600"})]
    with pytest.raises(ApiError) as refusal:
        proxy.client().get_workspace()
    assert (waits, refusal.value.retry_after) == ([7], 3600)


@pytest.mark.parametrize("fault", [LOSE_THE_ANSWER, UNAVAILABLE])
def test_an_edit_or_a_deletion_that_may_have_happened_is_not_repeated(api, proxy, waits, fault):
    id, client = api.contact()["id"], proxy.client()
    for call in (lambda: client.edit_contact(id, {"first_name": "Ann"}), lambda: client.delete_contact(id)):
        proxy.faults = [(429, b""), fault]
        with pytest.raises(OnefoldError) as error:
            call()
        assert error.value.is_temporary
    assert [method for method, _, _ in proxy.seen] == ["PATCH", "PATCH", "DELETE", "DELETE"]


def test_an_edit_that_timed_out_is_not_repeated(waits):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnreachableError, match="timed out"):
        Onefold(f"http://127.0.0.1:{silent.getsockname()[1]}", "secret", timeout=0.05).edit_workspace({"name": "Acme"})
    assert waits == []


def test_a_server_that_is_down_is_named_after_even_an_edit_was_tried_again(waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnreachableError, match=f"no answer from {host}: Connection refused"):
            Onefold(f"http://{host}", "secret").edit_workspace({"name": "Acme"})
    assert len(waits) == 3


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (409, {"code": "stale", "detail": "It changed."}, "It changed."),
        (422, {"detail": "Invalid.", "errors": [{"field": "url", "message": "is odd"}]}, "Invalid. (url: is odd)"),
        (400, b"<h1>Bad request</h1>", "The server answered with status 400."),
        (400, {"detail": "Another server's.", "errors": ["odd"]}, "Another server's."),
        (302, b"", "The server answered with status 302."),
    ],
)
def test_a_refusal_becomes_one_line_and_is_not_repeated(proxy, status, body, message):
    proxy.faults = [(status, body, {"Location": f"{proxy.url}v1/workspace"})]
    with pytest.raises(ApiError) as refusal:
        proxy.client().get_workspace()
    assert (refusal.value.status, str(refusal.value), len(proxy.seen)) == (status, message, 1)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == message  # As from a pool of processes.


def test_waiting_sits_out_a_short_outage_but_not_a_long_one_or_a_refusal(proxy, waits):
    client = proxy.client()
    proxy.faults = [(200, {"name": ""}), *[UNAVAILABLE] * 9, PASS]
    assert client.wait("/v1/workspace", until=lambda workspace: workspace["name"])["name"] == "Test"
    with pytest.raises(ApiError, match="no"):
        client.wait("/v1/merges/merge_1", until=bool)
    assert sum(waits) < 10
    proxy.faults = [UNAVAILABLE] * 200
    with pytest.raises(ApiError, match="unavailable"):
        client.wait("/v1/workspace", until=bool)
    assert 60 < sum(waits) < 80


def test_another_kind_of_server_is_named_as_such(proxy):
    proxy.faults = [(200, b"<html>")]
    with pytest.raises(OnefoldError, match="Is it a Onefold server"):
        proxy.client().get_workspace()


def test_a_private_ca_is_trusted_only_when_it_is_named(api, tmp_path, monkeypatch, waits):
    authority, tls, bundle = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    bundle.write_bytes(trustme.CA().cert_pem.bytes() + authority.cert_pem.bytes())
    with Proxy(api, tls).serving() as proxy:
        with pytest.raises(UnreachableError, match="certificate"):
            proxy.client().get_workspace()
        assert proxy.client(ca_file=bundle).get_workspace()["name"] == "Test"
        monkeypatch.setenv("ONEFOLD_SERVER_CA", str(bundle))
        assert proxy.client().get_workspace()["name"] == "Test"


@pytest.mark.parametrize(
    "content", ["", "not a certificate", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"]
)
def test_a_ca_file_with_no_certificate_is_named(tmp_path, content):
    (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(OnefoldError, match=r"ca\.pem"):
        Onefold("https://127.0.0.1", "secret", ca_file=tmp_path / "ca.pem")
