"""The EventBridge destination, on moto."""

import boto3
import psycopg
import pytest

from tests.deliveries.destinations.support import ROLE, bus_subscriber, drain, failing
from tests.support.own_events import INVOICE_PAID, publish_in_sql, subscribe_to_invoices
from tests.support.subscribers import Subscriber, add_contacts, deliver


def test_eventbridge_gets_the_type_as_the_detail_type(api, runtime, sqs):
    subscriber, url = bus_subscriber(api, sqs)
    contact = api.contact(first_name="Ada")
    deliver(runtime)
    (event,), (delivery,) = drain(sqs, url), subscriber.deliveries()
    assert (event["detail-type"], event["detail"]["data"]) == ("contact.created", contact)
    assert (event["detail"]["id"], delivery["status"]) == (delivery["id"], "delivered")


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


def test_eventbridge_gets_an_own_event_with_its_subject_and_every_digit(
    api, runtime, workspace, database_url, sqs, calls
):
    subscriber, url = bus_subscriber(api, sqs, subscribe_to_invoices)
    with psycopg.connect(database_url) as application:
        publish_in_sql(application, workspace.id, '{"total": 12345678901234567890.10}', subject="Åse's invoice")
    deliver(runtime)
    (event,), (call,) = drain(sqs, url), calls.to("PutEvents")
    assert (event["detail-type"], event["detail"]["subject"]) == (INVOICE_PAID, "Åse's invoice")
    assert "12345678901234567890.10}" in call["Entries"][0]["Detail"]
    assert subscriber.statuses() == ["delivered"]
