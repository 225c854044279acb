"""The commands, with their HTTP client handing each request to the API in this process."""

import pytest

from onefold.deliveries.replay import windows
from onefold_cli.errors import CommandError
from tests.support.receivers import reply
from tests.support.subscribers import add_contacts, deliver


def test_an_operator_gets_through_an_outage(api, runtime, receiver, onefold, monkeypatch):
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(windows, "REQUEST_SECONDS", 0)
    added = onefold(f"integrations add Billing --url {receiver.url} -e contact.created --json")
    connection, subscription = added["connection"]["id"], added["subscriptions"][0]["id"]
    receiver.answer = reply(410, b"\x1b[31m[bold]gone")
    add_contacts(api, 3)
    deliver(runtime)
    assert "410" in onefold(f"connections test {connection}", exit_code=1)

    dead = [each["id"] for each in onefold(f"deliveries list --subscription {subscription} --status dead --json")]
    assert [each["id"] for each in onefold("attention --limit 2 --json")] == [subscription, dead[0]]
    assert r"\x1b[31m[bold]gone" in onefold(f"deliveries show {dead[0]}")
    assert "paused" in onefold(f"subscriptions pause {subscription}")
    api.contact(first_name="Missed")

    receiver.answer = reply(200)
    assert onefold(f"subscriptions resume {subscription} --json")["status"] == "active"
    assert onefold(f"subscriptions replay {subscription} --since 30d --status dead") == "Queued 3 deliveries.\n"
    assert onefold(f"subscriptions backfill {subscription} --since 1h --json") == {"count": 1, "skipped": 0}
    deliver(runtime)
    assert (onefold("deliveries list").count("delivered"), onefold("attention")) == (4, "")
    onefold(f"deliveries retry {dead[0]} {dead[1]}")
    assert len(onefold("deliveries list --status pending --json")) == 2
    assert onefold("deliveries reroute") == "Routing 0 events again.\n"


def test_a_headers_value_is_given_or_read_from_standard_input(receiver, onefold):
    add = f"integrations add Billing --url {receiver.url} -e contact.created --json --header Authorization --header"
    connection = onefold(add, "X-At: 10:30", input="Bearer t0ken\n")["connection"]
    id = connection["id"]
    onefold(f"connections test {id}")
    assert [receiver.requests[0].headers[name] for name in ("authorization", "x-at")] == ["Bearer t0ken", "10:30"]
    assert "Authorization, X-At" in onefold(f"connections edit {id} --rate-limit 5")
    assert onefold(f"connections edit {id} --header X-Key:1 --json")["header_names"] == ["X-Key"]
    assert "Header" not in onefold(f"connections edit {id} --no-headers")
    create = f"connections create {connection['installation_id']} --url {receiver.url} --header X-Key:1 --json"
    assert onefold(create)["header_names"] == ["X-Key"]
    for options, words in ("A", "No value"), ("A:1 --header A:2", "twice"), ("A:1 --no-headers", "not both"):
        with pytest.raises(CommandError, match=words):
            onefold(f"connections edit {id} --header {options}")


def test_skipped_deliveries_are_listed_with_their_condition(api, runtime, hook, onefold):
    hook.set_filter({"field": "last_name", "op": "exists"})
    add_contacts(api, 1)
    deliver(runtime)
    assert "filter (last_name exists) was false" in onefold("deliveries list --status skipped_filter")


def test_an_operator_catches_up_or_waives(api, runtime, clock, puller, onefold, monkeypatch):
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(windows, "REQUEST_SECONDS", 0)
    puller.set_filter({"field": "first_name", "op": "ne", "value": "N0"})
    for command, said in [
        ("waive --yes", "Waived 3 changes.\n"),
        ("catch-up", "Queued 2 deliveries. The filter passed over 1.\n"),
    ]:
        puller.set_status("paused")
        add_contacts(api, 3)
        puller.set_status("active")
        deliver(runtime)
        assert "Missed" in onefold("subscriptions list")
        assert onefold("attention --json")[0]["kind"] == "missed_changes"
        assert (onefold(f"subscriptions {command} {puller.id}"), onefold("attention")) == (said, "")
    puller.set_filter(None)
    assert onefold(f"subscriptions backfill {puller.id} --since 1h --include-skipped --json")["count"] == 3 + 1


def test_consent_step_by_step(api, receiver, onefold):
    integration = onefold("integrations create Billing -e contact.created -e contact.updated --json")["id"]
    installation = onefold(f"installations create {integration} -e contact.created --json")["id"]
    connection = onefold(f"connections create {installation} --url {receiver.url} --rate-limit 5 --json")["id"]
    onefold(f"installations accept {installation} contact.updated")
    subscription = onefold(
        f"subscriptions create {connection} contact.updated --json", "--filter", '{"changed":"tags"}'
    )["id"]
    assert '{"changed": "tags"}' in onefold(f"subscriptions show {subscription}")
    assert onefold(f"subscriptions filter {subscription} null --json")["filter"] is None
    assert onefold(f"connections edit {connection} --rate-limit 0 --json")["rate_limit"] is None
    assert "whsec_" in onefold(f"connections rotate {connection}")

    assert onefold(f"installations suspend {installation} --json")["status"] == "suspended"
    assert onefold(f"installations resume {installation} --json")["status"] == "enabled"
    with pytest.raises(CommandError, match="nothing was withdrawn"):
        onefold(f"installations withdraw {installation} contact.updted")
    assert onefold(f"installations withdraw {installation} contact.updated --json")["accepted_events"] == [
        "contact.created"
    ]
    for group, shown in ("integrations", integration), ("installations", installation), ("connections", connection):
        assert shown in onefold(f"{group} list")
    assert subscription in onefold("subscriptions list --status paused")

    onefold(f"subscriptions remove {subscription} --yes")
    onefold(f"connections disconnect {connection} --yes")
    onefold(f"installations uninstall {installation} --yes")
    latest = onefold(f"installations history {installation}").splitlines()[1]
    assert "installation.uninstalled" in latest
    assert "First key" in latest


def test_a_refused_step_leaves_no_half_made_integration(api, onefold):
    with pytest.raises(CommandError, match="no field 'emails'"):
        onefold(
            "integrations add Billing --kind pull -e contact.updated -e contact.deleted",
            "--filter",
            '{"changed":"emails"}',
        )
    assert (
        api.items("/integrations") == api.items("/subscriptions") == api.items("/connections", status="connected") == []
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("subscriptions replay x --since yesterday", "not a time"),
        ("subscriptions backfill x", "--snapshot"),
        ("subscriptions backfill x --snapshot --since 1h", "--snapshot"),
        ("subscriptions create x contact.created --filter {", "not JSON"),
        ("subscriptions show ../keys", "no "),
        ("listen --secret hunter2", "whsec_"),
    ],
)
def test_bad_input_gets_one_clear_line(onefold, line, words):
    with pytest.raises(CommandError, match=words):
        onefold(line)


def test_an_operator_sees_a_backoff_and_ends_it(api, runtime, receiver, hook, onefold):
    receiver.answer = reply(429, retry_after=3600)
    api.contact(first_name="Ada")
    deliver(runtime)
    assert "throttled" in onefold(f"connections show {hook.connection['id']}")
    assert onefold(f"connections retry {hook.connection['id']} --json")["backoff"] is None
