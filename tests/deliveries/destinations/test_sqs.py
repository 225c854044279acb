"""The SQS destination, on moto."""

import json

from tests.deliveries.destinations.support import ROLE, drain, queue_subscriber
from tests.support.subscribers import add_contacts, deliver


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


def test_a_fifo_queue_groups_by_record_and_takes_a_retry(api, runtime, sqs, calls):
    subscriber, _ = queue_subscriber(api, sqs, "changes.fifo", FifoQueue="true")
    contact = api.contact(first_name="Ada")
    deliver(runtime)
    api.post(f"/deliveries/{subscriber.deliveries()[0]['id']}/retry")
    deliver(runtime)
    first, second = (call["Entries"][0] for call in calls.to("SendMessageBatch"))
    assert (first["MessageGroupId"], subscriber.statuses()) == (contact["id"], ["delivered"])
    assert first["MessageDeduplicationId"] != second["MessageDeduplicationId"]


def test_a_test_event_reaches_a_queue(api, sqs):
    subscriber, url = queue_subscriber(api, sqs)
    assert api.post(f"{subscriber.connection_path}/test")["delivered"]
    assert [event["type"] for event in drain(sqs, url)] == ["onefold.test"]
