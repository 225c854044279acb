"""Subscribers whose destination is a queue or a bus on moto."""

import json

import boto3
from botocore.exceptions import ClientError

from tests.support.subscribers import Subscriber

ROLE = "arn:aws:iam::123456789012:role/onefold-receiver"


def failing(code, operation):
    def fail(_):
        raise ClientError({"Error": {"Code": code, "Message": "names our own role"}}, operation)

    return fail


def queue_subscriber(api, sqs, name="changes", **attributes):
    url = sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    return Subscriber(api, url, kind="sqs", role_arn=ROLE, max_in_flight=1), url


def bus_subscriber(api, sqs, subscribe=Subscriber):
    """With a queue that a rule fills from the bus."""
    events = boto3.client("events", region_name="eu-north-1")
    arn = events.create_event_bus(Name="crm")["EventBusArn"]
    url = sqs.create_queue(QueueName="from-bus")["QueueUrl"]
    events.put_rule(Name="all", EventBusName="crm", EventPattern=json.dumps({"source": ["onefold"]}))
    target = {"Id": "1", "Arn": "arn:aws:sqs:eu-north-1:123456789012:from-bus"}
    events.put_targets(Rule="all", EventBusName="crm", Targets=[target])
    return subscribe(api, kind="eventbridge", event_bus_arn=arn, role_arn=ROLE, max_in_flight=1), url


def drain(sqs, url):
    bodies = []
    while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
        bodies += [json.loads(message["Body"]) for message in messages]
    return bodies
