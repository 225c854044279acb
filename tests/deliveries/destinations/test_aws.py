"""SQS and EventBridge destinations, on moto."""

import asyncio
import json

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError, NoCredentialsError
from moto import mock_aws

from onefold import aws_clients
from onefold.deliveries.destinations import aws, aws_roles, aws_sessions
from onefold.deliveries.destinations.destination import attempt
from onefold.deliveries.models import Message
from tests.support.limits import no_files_left
from tests.support.races import wait_until
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, add_contacts, deliver

ROLE = "arn:aws:iam::123456789012:role/onefold-receiver"


@pytest.fixture
def sqs(calls):
    with mock_aws():
        aws_clients.client.cache_clear()
        aws_sessions._sessions.clear()
        yield boto3.client("sqs", region_name="eu-north-1")
    aws_clients.client.cache_clear()


@pytest.fixture
def calls(monkeypatch, sql):
    """Records each call to AWS. A function in `calls.edits` is given that operation's answer to change.

    moto lets anyone assume any role, so `calls.trusts` stands for the trust policy. At first it admits the external id
    of each connection, and no other.
    """

    class Calls(list):
        def to(self, operation):
            return [parameters for name, parameters in self if name == operation]

    calls, make_call = Calls(), BaseClient._make_api_call
    calls.edits = {}
    calls.trusts = lambda id: bool(sql("SELECT 1 FROM onefold.connections WHERE external_id = %s", id))

    def recorded(client, operation, parameters):
        calls.append((operation, parameters))
        answer = make_call(client, operation, parameters)
        if operation == "AssumeRole" and not calls.trusts(parameters.get("ExternalId")):
            failing("AccessDenied", operation)(answer)
        calls.edits.pop(operation, lambda _: None)(answer)
        return answer

    monkeypatch.setattr(BaseClient, "_make_api_call", recorded)
    return calls


def failing(code, operation):
    def fail(_):
        raise ClientError({"Error": {"Code": code, "Message": "names our own role"}}, operation)

    return fail


def queue_subscriber(api, sqs, name="changes", **attributes):
    url = sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    return Subscriber(api, url, kind="sqs", role_arn=ROLE, max_in_flight=1), url


def bus_subscriber(api, sqs):
    """With a queue that a rule fills from the bus."""
    events = boto3.client("events", region_name="eu-north-1")
    arn = events.create_event_bus(Name="crm")["EventBusArn"]
    url = sqs.create_queue(QueueName="from-bus")["QueueUrl"]
    events.put_rule(Name="all", EventBusName="crm", EventPattern=json.dumps({"source": ["onefold"]}))
    target = {"Id": "1", "Arn": "arn:aws:sqs:eu-north-1:123456789012:from-bus"}
    events.put_targets(Rule="all", EventBusName="crm", Targets=[target])
    return Subscriber(api, kind="eventbridge", event_bus_arn=arn, role_arn=ROLE, max_in_flight=1), url


def drain(sqs, url):
    bodies = []
    while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
        bodies += [json.loads(message["Body"]) for message in messages]
    return bodies


def test_sqs_gets_batches_through_the_receivers_role_with_a_generated_external_id(api, runtime, sqs, calls):
    subscriber, url = queue_subscriber(api, sqs)
    contacts = add_contacts(api, 25, last_name="\uffffÅ")
    deliver(runtime)

    received = drain(sqs, url)
    assert [event["data"] for event in received] == contacts
    assert [(event["id"], "delivered") for event in received] == [
        (d["id"], d["status"]) for d in subscriber.deliveries()
    ]
    assert [len(call["Entries"]) for call in calls.to("SendMessageBatch")] == [10, 10, 5]
    assumed = calls.to("AssumeRole")[0]
    assert (assumed["RoleArn"], assumed["ExternalId"]) == (ROLE, subscriber.connection["external_id"])
    assert json.loads(assumed["Policy"])["Statement"][0]["Resource"] == "arn:aws:sqs:eu-north-1:123456789012:changes"


def test_eventbridge_gets_the_type_as_the_detail_type(api, runtime, sqs):
    subscriber, url = bus_subscriber(api, sqs)
    contact = api.contact(first_name="Ada")
    deliver(runtime)
    (event,), (delivery,) = drain(sqs, url), subscriber.deliveries()
    assert (event["detail-type"], event["detail"]["data"]) == ("contact.created", contact)
    assert (event["detail"]["id"], delivery["status"]) == (delivery["id"], "delivered")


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


def test_a_fifo_queue_groups_by_record_and_takes_a_retry(api, runtime, sqs, calls):
    subscriber, _ = queue_subscriber(api, sqs, "changes.fifo", FifoQueue="true")
    contact = api.contact(first_name="Ada")
    deliver(runtime)
    api.post(f"/deliveries/{subscriber.deliveries()[0]['id']}/retry")
    deliver(runtime)
    first, second = (call["Entries"][0] for call in calls.to("SendMessageBatch"))
    assert (first["MessageGroupId"], subscriber.statuses()) == (contact["id"], ["delivered"])
    assert first["MessageDeduplicationId"] != second["MessageDeduplicationId"]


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


def test_a_test_event_reaches_a_queue(api, sqs):
    subscriber, url = queue_subscriber(api, sqs)
    assert api.post(f"{subscriber.connection_path}/test")["delivered"]
    assert [event["type"] for event in drain(sqs, url)] == ["onefold.test"]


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
    trial = api.post(f"{subscriber.connection_path}/test")
    assert (trial["error"], "must require" in trial["response"]) == ("role_refused", True)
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


@pytest.mark.parametrize("code", ["ResourceNotFoundException", "AccessDeniedException"])
def test_nothing_is_put_on_a_bus_that_cannot_be_seen_to_exist(api, runtime, sqs, calls, code):
    events = boto3.client("events", region_name="eu-north-1")
    arn = events.create_event_bus(Name="crm")["EventBusArn"]
    subscriber = Subscriber(api, kind="eventbridge", event_bus_arn=arn, role_arn=ROLE)
    add_contacts(api, 25)
    deliver(runtime)
    assert (len(calls.to("DescribeEventBus")), len(calls.to("PutEvents"))) == (1, 3)
    if code == "ResourceNotFoundException":
        events.delete_event_bus(Name="crm")
    else:
        calls.edits["DescribeEventBus"] = failing(code, "DescribeEventBus")
    api.contact(first_name="Ada")
    deliver(runtime)
    last = subscriber.deliveries()[-1]
    assert (last["status"], len(calls.to("PutEvents"))) == ("retrying", 3)
    assert code in api.items(f"/deliveries/{last['id']}/attempts")[0]["response"]


def test_a_role_needs_no_right_to_describe_the_default_bus(api, runtime, sqs, calls):
    arn = "arn:aws:events:eu-north-1:123456789012:event-bus/default"
    subscriber = Subscriber(api, kind="eventbridge", event_bus_arn=arn, role_arn=ROLE)
    api.contact(first_name="Ada")
    deliver(runtime)
    assert (subscriber.statuses(), calls.to("DescribeEventBus")) == (["delivered"], [])


def test_eventbridge_gets_integers_beyond_64_bits_as_strings_and_all_else_as_it_was(api, runtime, sql, sqs, calls):
    kept = f'{2**63 - 1},{-(2**63)},12345678901234567890123.89,0.12345678901234567890123,1e+30,"\\" {2**70} \\\\"'
    bus_subscriber(api, sqs)
    api.contact(first_name="Ada", custom={"numbers": ["here"]})
    sql("UPDATE onefold.events SET body = replace(body, %s, %s)", '"here"', f"{kept},{2**63},{-(2**63) - 1}")
    deliver(runtime)
    (call,) = calls.to("PutEvents")
    assert f'[{kept},"{2**63}","{-(2**63) - 1}"]' in call["Entries"][0]["Detail"]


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
        adapter = aws.Sqs("https://sqs.eu-north-1.amazonaws.com/123456789012/changes", ROLE, external_id)
        (outcome,) = await attempt(adapter, [Message("dlv_1", b'{"type": "contact.created"}', 1, "lease")])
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
