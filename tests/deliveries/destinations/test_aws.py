"""What SQS and EventBridge have in common: roles, batches and errors. They run on moto."""

import asyncio

import boto3
import pytest
from botocore.exceptions import NoCredentialsError

from onefold.deliveries.destinations import aws_roles, aws_sessions
from onefold.deliveries.destinations.destination import attempt
from onefold.deliveries.destinations.sqs import Sqs
from onefold.deliveries.models import Message
from tests.deliveries.destinations.support import ROLE, bus_subscriber, drain, failing, queue_subscriber
from tests.support.limits import no_files_left
from tests.support.races import wait_until
from tests.support.receivers import reply
from tests.support.subscribers import add_contacts, deliver


def fail_second_message(answer):
    answer["Failed"] = [{"Id": answer["Successful"].pop(1)["Id"], "Code": "InternalError", "SenderFault": False}]


def fail_second_event(answer):
    answer["Entries"][1] = {"ErrorCode": "InternalError", "ErrorMessage": "Sorry"}


@pytest.mark.parametrize(
    ("subscribe", "operation", "edit"),
    [(queue_subscriber, "SendMessageBatch", fail_second_message), (bus_subscriber, "PutEvents", fail_second_event)],
)
def test_only_the_entry_that_failed_in_a_200_is_retried(api, runtime, clock, sqs, calls, subscribe, operation, edit):
    subscriber, _ = subscribe(api, sqs)
    calls.edits[operation] = edit
    add_contacts(api, 3)
    clock.now = deliver(runtime)
    assert subscriber.statuses() == ["delivered", "retrying", "delivered"]
    (kept,) = api.items(f"/deliveries/{subscriber.deliveries()[1]['id']}/attempts")
    assert (kept["error"], kept["response"].partition(":")[0]) == ("aws_error", "InternalError")
    deliver(runtime)
    assert [len(call["Entries"]) for call in calls.to(operation)] == [3, 1]
    assert subscriber.statuses() == ["delivered"] * 3


def test_large_events_are_split_to_fit_a_batch(api, runtime, sqs, calls):
    subscriber, _ = queue_subscriber(api, sqs)
    add_contacts(api, 3, custom={"text": "x" * 100_000})
    deliver(runtime)
    assert [len(call["Entries"]) for call in calls.to("SendMessageBatch")] == [2, 1]
    assert subscriber.statuses() == ["delivered"] * 3


def test_a_role_that_refuses_and_a_missing_queue_are_retryable(api, runtime, clock, sqs, calls):
    subscriber, url = queue_subscriber(api, sqs)
    calls.edits["AssumeRole"] = failing("AccessDenied", "AssumeRole")
    api.contact(first_name="Ada")
    clock.now = deliver(runtime)
    assert calls.to("SendMessageBatch") == []
    sqs.delete_queue(QueueUrl=url)
    deliver(runtime)

    (delivery,) = subscriber.deliveries()
    attempts = api.items(f"/deliveries/{delivery['id']}/attempts")
    assert (delivery["status"], [each["error"] for each in attempts]) == ("retrying", ["role_refused", "aws_error"])
    assert "our own role" not in attempts[0]["response"]


def throttle_an_event(answer):
    answer["Entries"][0] = {"ErrorCode": "ThrottlingException", "ErrorMessage": "Rate exceeded"}


@pytest.mark.parametrize(
    ("subscribe", "operation", "edit"),
    [
        (queue_subscriber, "SendMessageBatch", failing("RequestThrottled", "SendMessageBatch")),
        (bus_subscriber, "PutEvents", throttle_an_event),
    ],
)
def test_throttling_holds_back_the_connection(api, runtime, clock, sqs, calls, subscribe, operation, edit):
    subscriber, _ = subscribe(api, sqs)
    calls.edits[operation] = edit
    add_contacts(api, 15)
    clock.now = deliver(runtime)
    assert subscriber.statuses()[10:] == ["pending"] * 5
    deliver(runtime)
    assert subscriber.statuses()[10:] == ["delivered"] * 5


def have_no_credentials(_):
    raise NoCredentialsError


@pytest.mark.parametrize(
    "fault",
    [have_no_credentials, *(failing(code, "AssumeRole") for code in ("ExpiredToken", "InvalidClientTokenId"))],
    ids=["none", "expired", "invalid"],
)
def test_a_fault_of_our_own_credentials_spends_no_attempt(api, runtime, clock, sqs, calls, fault):
    subscriber, _ = queue_subscriber(api, sqs)
    calls.edits["AssumeRole"] = fault
    add_contacts(api, 12)
    deliver(runtime)
    assert api.get(subscriber.connection_path)["backoff"]["reason"] == "internal"
    clock.advance(minutes=1)
    deliver(runtime)
    assert [(each["status"], each["attempts"]) for each in subscriber.deliveries()] == [("delivered", 1)] * 12


@pytest.mark.parametrize("subscribe", [queue_subscriber, bus_subscriber])
@pytest.mark.parametrize(
    "trusts", [lambda id: True, lambda id: bool(id and id.startswith("onefold-"))], ids=["anyone", "a wildcard"]
)
def test_a_role_that_does_not_require_the_external_id_is_refused(api, runtime, sqs, calls, subscribe, trusts):
    subscriber, url = subscribe(api, sqs)
    calls.trusts = trusts
    api.contact(first_name="Ada")
    deliver(runtime)
    tested = api.post(f"{subscriber.connection_path}/test")
    assert (tested["error"], "must require" in tested["response"]) == ("role_refused", True)
    assert ([each["error"] for each in subscriber.deliveries()], drain(sqs, url)) == (["role_refused"], [])


def test_a_trust_policy_that_is_loosened_later_is_noticed(api, runtime, sqs, calls, monkeypatch):
    subscriber, _ = queue_subscriber(api, sqs)
    for _ in range(2):
        api.contact(first_name="Ada")
        deliver(runtime)
    assert len(calls.to("AssumeRole")) == 2
    calls.trusts = lambda id: True
    monkeypatch.setattr(aws_sessions, "RENEW_SECONDS", 0)
    api.contact(first_name="Bo")
    deliver(runtime)
    assert [each["error"] for each in subscriber.deliveries()] == [None, None, "role_refused"]


def test_a_check_of_the_role_that_gets_no_verdict_does_not_pass_it(api, runtime, sqs, calls):
    subscriber, url = queue_subscriber(api, sqs)
    calls.trusts = lambda id: id == subscriber.connection["external_id"] or failing("Throttling", "AssumeRole")(None)
    api.contact(first_name="Ada")
    deliver(runtime)
    assert ([each["error"] for each in subscriber.deliveries()], drain(sqs, url)) == (["internal"], [])


@pytest.fixture
def send_over_a_socket(receiver, monkeypatch):
    """Sends to a queue that `receiver` stands for, since moto opens no sockets. Each external id is a connection."""
    receiver.answer = reply(200, b'{"Successful": [{"Id": "0", "MessageId": "1"}]}')
    monkeypatch.setenv("AWS_ENDPOINT_URL_SQS", f"http://127.0.0.1:{receiver.port}")
    credentials = dict.fromkeys(("AccessKeyId", "SecretAccessKey", "SessionToken"), "testing")
    monkeypatch.setattr(aws_roles, "checked_credentials", lambda *_: credentials)
    monkeypatch.setattr(aws_sessions, "_sessions", {})
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)

    async def send(external_id):
        adapter = Sqs("https://sqs.eu-north-1.amazonaws.com/123456789012/changes", ROLE, external_id)
        (outcome,) = await attempt(adapter, [Message("dlv_1", b'{"type": "contact.created"}', 1)])
        return outcome.error

    return send


@pytest.mark.parametrize("limit", ["RENEW_SECONDS", "IDLE_SOCKET_SECONDS"])
def test_clients_that_are_idle_or_replaced_give_up_their_sockets(send_over_a_socket, receiver, monkeypatch, limit):
    monkeypatch.setattr(aws_sessions, limit, 0)
    assert [asyncio.run(send_over_a_socket(f"onefold-{n % 4}")) for n in range(8)] == [None] * 8
    wait_until(lambda: receiver.sockets == 1, seconds=20)


def test_running_out_of_files_is_our_own_fault(send_over_a_socket, monkeypatch):
    async def send_with_no_files():
        with no_files_left():
            return await send_over_a_socket("onefold-1")

    monkeypatch.setattr(aws_sessions, "IDLE_SOCKET_SECONDS", 0)
    assert asyncio.run(send_over_a_socket("onefold-1")) is None
    assert asyncio.run(send_with_no_files()) == "internal"
