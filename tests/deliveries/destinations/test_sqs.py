"""The SQS destination, on moto."""

import json
import re
from collections import defaultdict

from tests.deliveries.destinations.support import ROLE, drain, queue_subscriber
from tests.support.own_events import INVOICE_PAID, publish, subscribe_to_invoices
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


def test_a_fifo_queue_groups_own_events_by_subject_and_gets_only_the_granted_fields(api, runtime, sqs):
    url = sqs.create_queue(QueueName="invoices.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
    subscriber = subscribe_to_invoices(api, url, kind="sqs", role_arn=ROLE, ordered=True, max_in_flight=1)
    api.patch(subscriber.installation_path, {"accepted_fields": {INVOICE_PAID: ["total"]}})
    subjects = ["inv-1", "Åse's invoice", "x" * 500] * 2
    for total, subject in enumerate(subjects):
        publish(api, subject, total=total, note="not granted")
    deliver(runtime)

    groups = defaultdict(list)
    while messages := sqs.receive_message(QueueUrl=url, MessageSystemAttributeNames=["All"]).get("Messages"):
        event = json.loads(messages[0]["Body"])
        groups[messages[0]["Attributes"]["MessageGroupId"]].append((event["subject"], event["data"]))
        sqs.delete_message(QueueUrl=url, ReceiptHandle=messages[0]["ReceiptHandle"])
    assert all(re.fullmatch("[!-~]{1,128}", group) for group in groups)  # moto takes ids that SQS refuses.
    expected = [[(subject, {"total": n}), (subject, {"total": n + 3})] for n, subject in enumerate(subjects[:3])]
    assert sorted(groups.values(), key=lambda group: group[0][1]["total"]) == expected
