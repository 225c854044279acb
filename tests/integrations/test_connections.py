"""Nothing is sent in these tests: connections are only made and read."""

import json

import pytest

from onefold.integrations.connections import MAX_PREVIOUS_SECRETS
from onefold.settings import Settings
from tests.support.subscribers import install

URL = "http://127.0.0.1:9/hook?token=private"
QUEUE = "https://sqs.eu-north-1.amazonaws.com/123456789012/changes"
ROLE = "arn:aws:iam::123456789012:role/onefold-receiver"


@pytest.fixture
def connect(api):
    installation = install(api)
    return lambda expect=201, **body: api.post(
        "/connections", {"installation_id": installation["id"], **body}, expect=expect
    )


def test_a_secret_is_shown_once_and_stored_encrypted(api, sql, connect):
    connection = connect(kind="webhook", url=URL)
    secrets = [connection["secret"], api.post(f"/connections/{connection['id']}/rotate-secret")["secret"]]
    assert (secrets[0][:6], connection["max_in_flight"]) == ("whsec_", 16)

    trails = json.dumps([api.items("/audit"), api.items(f"/installations/{connection['installation_id']}/history")])
    everywhere = f"{trails} {api.items('/connections')} {sql('SELECT * FROM onefold.connections')}"
    assert not any(secret.removeprefix("whsec_") in everywhere for secret in secrets)
    assert "private" not in trails


def test_past_the_limit_of_rotations_only_one_that_revokes_is_taken(api, connect):
    path = f"/connections/{connect(url=URL)['id']}/rotate-secret"
    for _ in range(MAX_PREVIOUS_SECRETS):
        api.post(path)
    assert api.post(path, expect=409)["code"] == "too_many_rotations"
    assert api.post(path, {"revoke_previous": True})["previous_secret_expires_at"] is None


@pytest.mark.parametrize("role", ["reader", "editor", "operator"])
def test_only_an_admin_sees_more_of_a_webhooks_url_than_its_origin(api, connect, role):
    path = f"/connections/{connect(url=URL)['id']}"
    connect(kind="sqs", url=QUEUE, role_arn=ROLE)
    other = api.with_role(role)
    assert (api.get(path)["url"], other.get(path)["url"]) == (URL, "http://127.0.0.1:9/…")
    assert [each["url"] for each in api.items("/connections")] == [URL, QUEUE]
    assert [each["url"] for each in other.items("/connections")] == ["http://127.0.0.1:9/…", QUEUE]


def test_rotating_a_secret_shows_an_integrations_key_only_the_origin_too(api, connect):
    connection = connect(url=URL)
    key = api.post("/keys", {"role": "integration", "installation_id": connection["installation_id"]})["key"]
    path = f"/connections/{connection['id']}/rotate-secret"
    assert (api.post(path)["url"], api.with_key(key).post(path)["url"]) == (URL, "http://127.0.0.1:9/…")


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"kind": "webhook"}, "url"),
        ({"kind": "webhook", "url": "not a URL"}, "url"),
        ({"kind": "webhook", "url": URL, "role_arn": ROLE}, "role_arn"),
        ({"kind": "webhook", "url": URL, "max_in_flight": 0}, "max_in_flight"),
        ({"kind": "webhook", "url": URL, "rate_limit": 0}, "rate_limit"),
        ({"kind": "pull", "url": URL}, "url"),
        ({"kind": "sqs", "url": QUEUE}, "role_arn"),
        ({"kind": "sqs", "url": URL, "role_arn": ROLE}, "url"),
        ({"kind": "sqs", "url": QUEUE, "role_arn": "arn:aws:iam::123456789012:role/Admin"}, "role_arn"),
        ({"kind": "sqs", "url": QUEUE, "role_arn": ROLE, "external_id": "mine"}, "external_id"),
        ({"kind": "eventbridge", "event_bus_arn": "default", "role_arn": ROLE}, "event_bus_arn"),
        ({"kind": "email"}, "kind"),
    ],
)
def test_a_refusal_names_the_field(api, connect, body, field):
    assert connect(422, **body)["errors"][0]["field"] == field
    assert api.items("/connections") == []


def test_the_guard_refuses_at_creation_and_at_an_edit(api, runtime, connect):
    path = f"/connections/{connect(url=URL)['id']}"
    runtime.settings = Settings()
    assert connect(422, url=URL)["code"] == "address_refused"
    assert api.patch(path, {"url": "https://localhost/"}, expect=422)["code"] == "address_refused"
    assert api.get(path)["url"] == URL


def test_each_aws_connection_gets_an_external_id_of_its_own(api, connect):
    first, second = (connect(kind="sqs", url=QUEUE, role_arn=ROLE) for _ in range(2))
    assert first["external_id"] != second["external_id"]
    assert api.post(f"/connections/{first['id']}/rotate-secret", expect=409)["code"] == "no_secret"


def test_a_disconnected_connection_is_still_shown_and_cannot_be_changed(api, connect):
    path = f"/connections/{connect(url=URL)['id']}"
    assert api.patch(path, {"rate_limit": 2.5, "max_in_flight": 4, "version": 1})["rate_limit"] == 2.5
    api.delete(path)
    api.delete(path)
    assert api.get(path)["status"] == "disconnected"
    api.patch(path, {"max_in_flight": 8}, expect=409)
    api.post(f"{path}/rotate-secret", expect=409)
    assert len(api.items("/audit", action="connection.disconnected")) == 1
