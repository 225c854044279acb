"""The handlers that queues and the schedule wake, through moto's SQS."""

import json
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from onefold.aws.runtime import lambda_runtime
from onefold.aws_clients import client
from onefold.workspaces.notices import notify
from tests.support.receivers import reply
from tests.support.stacks import ACCOUNT, REGION
from tests.support.subscribers import Subscriber

BATCH = {"Records": [{"messageId": "first"}, {"messageId": "second"}]}
NONE_FAILED = {"batchItemFailures": []}


def move_clock(**duration):
    lambda_runtime().clock = lambda: datetime.now(UTC) + timedelta(**duration)


def test_a_submitted_merge_ends_as_a_signed_webhook(cloud, api, receiver):
    subscriber = Subscriber(api, receiver.url, "contact.merged")
    survivor, absorbed = api.contact(first_name="Ada"), api.contact(last_name="Lovelace")
    plan = api.post("/merge-plans", {"survivor_id": survivor["id"], "absorbed_ids": [absorbed["id"]]})
    merge = api.post(f"/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]}, expect=202)
    assert cloud.ended(merge["id"])["status"] == "SUCCEEDED"
    cloud.wake("route")
    cloud.wake("deliver")

    [request] = receiver.requests
    merged = request.verify(subscriber.connection["secret"])["data"]
    assert (merged["last_name"], merged["absorbed_ids"], merged["merge_id"]) == (
        "Lovelace",
        [absorbed["id"]],
        merge["id"],
    )
    assert subscriber.statuses() == ["delivered"]


def test_no_secret_or_personal_data_reaches_a_queue(cloud, api, receiver, monkeypatch):
    sent, send = [], client("sqs").send_message
    monkeypatch.setattr(client("sqs"), "send_message", lambda **message: sent.append(message) or send(**message))
    receiver.answer = reply(500, b"No such customer: Zebulon")
    Subscriber(api, f"{receiver.url}?token=zebulon")
    content = b"First Name,Email\nZebulon,zebulon@example.com\n"
    id = api.post("/imports", {"filename": "zebulon.csv", "size": len(content)})["id"]
    api.put(f"/imports/{id}/parts/1", content)
    api.post(f"/imports/{id}/run")
    api.post("/duplicate-scans")
    workers = "import_records", "scan", "route", "deliver"
    for worker in workers:
        cloud.wake(worker)

    assert receiver.events[0]["data"]["first_name"] == "Zebulon"
    assert {message.pop("QueueUrl") for message in sent} == set(map(cloud.queue_url, workers))
    assert all(isinstance(message.pop("DelaySeconds"), int) for message in sent)
    assert sent == [{"MessageBody": "look"}] * len(sent)


def test_a_receivers_error_is_no_failure_of_the_queue_and_its_retry_is_nudged(cloud, api, receiver):
    receiver.answer = reply(500)
    subscriber = Subscriber(api, receiver.url)
    api.contact(first_name="Ada")
    cloud.wake("route")
    cloud.wake("deliver")
    assert subscriber.statuses() == ["retrying"]
    assert cloud.nudges("deliver") == (0, 1)


def test_a_retry_that_is_far_off_is_left_to_the_reconciler(cloud, api, receiver):
    receiver.answer = reply(429, retry_after=3600)
    Subscriber(api, receiver.url)
    api.contact(first_name="Ada")
    cloud.wake("route")
    cloud.wake("deliver")
    assert cloud.nudges("deliver") == (0, 0)

    move_clock(hours=2)
    cloud.invoke("reconcile", {})
    cloud.wake("deliver")
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("worker", ["route", "deliver", "import_records", "scan", "watch"])
def test_a_fault_of_ours_gives_the_nudges_back(cloud, worker, monkeypatch, logged):
    def refuse():
        raise psycopg.OperationalError("ada@example.com")

    monkeypatch.setattr(lambda_runtime().database, "connect", refuse)
    assert cloud.invoke(worker, BATCH) == {
        "batchItemFailures": [{"itemIdentifier": "first"}, {"itemIdentifier": "second"}]
    }
    assert [line["error"] for line in logged()] == ["OperationalError"]
    assert "ada@" not in str(logged())


def test_a_worker_near_its_deadline_starts_nothing_and_hands_the_work_on(cloud, api, receiver):
    subscriber = Subscriber(api, receiver.url)
    api.contact(first_name="Ada")
    cloud.wake("route", seconds=6)
    assert subscriber.statuses() == []
    cloud.wake("route")
    cloud.wake("deliver", seconds=15)
    assert receiver.requests == []
    cloud.wake("deliver")
    assert len(receiver.requests) == 1


def test_repeated_nudges_send_nothing_twice(cloud, api, receiver):
    Subscriber(api, receiver.url)
    api.contact(first_name="Ada")
    for worker in ("route", "route", "deliver", "route", "deliver"):
        assert cloud.invoke(worker, BATCH) == NONE_FAILED
    assert len(receiver.requests) == 1


def test_an_import_goes_through_the_bucket_and_carries_on_in_the_next_invocation(cloud, api):
    content = b"First name,Email\nAda,ada@example.com\n"
    id = api.post("/imports", {"filename": "people.csv", "size": len(content)})["id"]
    api.put(f"/imports/{id}/parts/1", content)
    api.post(f"/imports/{id}/run")
    cloud.wake("import_records", seconds=600)  # Too late to do more than the step that it finds.
    assert api.items("/contacts") == []
    cloud.wake("import_records")
    assert [each["first_name"] for each in api.items("/contacts")] == ["Ada"]
    assert client("s3").list_objects_v2(Bucket="uploads")["KeyCount"] == 0


def test_the_reconciler_measures_the_oldest_waiting_work(cloud, api, capsys):
    api.contact(first_name="Ada")
    move_clock(hours=1)
    assert cloud.invoke("reconcile", {}) == {"failed": []}
    line = json.loads(capsys.readouterr().out)
    assert (line["service"], line["ReconcilerRounds"], line["OldestDueDeliverySeconds"]) == ("Onefold", [1], [0])
    assert line["OldestUnroutedEventSeconds"][0] >= 3600


def test_a_round_with_a_failed_sweep_does_not_count(cloud, monkeypatch, capsys):
    monkeypatch.setattr("onefold.imports.jobs.worker.sweep", lambda _: 1 / 0)
    assert cloud.invoke("reconcile", {}) == {"failed": ["onefold.imports.jobs.worker:sweep"]}
    assert json.loads(capsys.readouterr().out)["ReconcilerRounds"] == [0]


def test_a_notice_reaches_the_topics_subscribers(cloud, api):
    inbox = client("sqs").create_queue(QueueName="inbox")["QueueUrl"]
    topic = cloud.environment["ONEFOLD_NOTICES_TOPIC"]
    client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=f"arn:aws:sqs:{REGION}:{ACCOUNT}:inbox")
    with lambda_runtime().transaction(api.get("/workspace")["id"]) as tx:
        notify(tx, "subscription.paused", "sub_1", "It was paused.")
    cloud.invoke("reconcile", {})
    [message] = client("sqs").receive_message(QueueUrl=inbox)["Messages"]
    assert json.loads(message["Body"])["Subject"] == "Onefold: subscription.paused"
