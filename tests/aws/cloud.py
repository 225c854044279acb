"""The synthesized stack's queues, workflow and environment in moto, with the real handlers run in this process."""

import json
import time
from importlib import import_module
from types import SimpleNamespace
from uuid import uuid4

from onefold.aws_clients import client
from tests.support.api import Api, Reply, gateway_event
from tests.support.races import wait_until
from tests.support.stacks import ACCOUNT


class Cloud:
    def __init__(self, template):
        self.template = template
        self.invoked = []
        self.stand_ins = {}
        self.known = {id: client("sqs").create_queue(QueueName=id)["QueueUrl"] for id in template.queues.values()}
        variables = template.functions["api"]["Environment"]["Variables"]
        self.login_secret = client("secretsmanager").create_secret(Name="login")["ARN"]
        client("s3").create_bucket(Bucket="uploads")
        self.environment = {name: template.text(value, self.known) for name, value in variables.items()} | {
            "ONEFOLD_DATABASE_SECRET": self.login_secret,
            "ONEFOLD_VAULT_SECRET": client("secretsmanager").create_secret(Name="vault", SecretString="a key")["ARN"],
            "ONEFOLD_BUCKET": "uploads",
            "ONEFOLD_NOTICES_TOPIC": client("sns").create_topic(Name="notices")["TopicArn"],
            "ONEFOLD_EGRESS_ALLOW": "127.0.0.0/8",
        }
        self.machine = client("stepfunctions").create_state_machine(
            name=template.only("StepFunctions::StateMachine")["StateMachineName"],
            definition=json.dumps(template.workflow),
            roleArn=f"arn:aws:iam::{ACCOUNT}:role/workflow",
        )["stateMachineArn"]

    def store_login(self, login):
        client("secretsmanager").put_secret_value(SecretId=self.login_secret, SecretString=json.dumps(login))

    def invoke(self, name, event, seconds=None):
        end = time.monotonic() + (seconds or self.template.functions[name]["Timeout"])
        context = SimpleNamespace(
            function_name=name,
            aws_request_id=str(uuid4()),
            get_remaining_time_in_millis=lambda: int((end - time.monotonic()) * 1000),
        )
        return json.loads(json.dumps(import_module(f"functions.{name}").handler(event, context)))

    def answer_workflow(self, function_arn, qualifier, body, headers, response_headers):
        """Takes the place of moto's Lambda, and reports an error as the real one does."""
        name = function_arn.removesuffix(":live").rpartition(":")[2]
        self.invoked.append(name)
        try:
            return json.dumps(self.stand_ins.get(name, self.invoke)(name, json.loads(body))).encode()
        except Exception as error:
            response_headers["x-amz-function-error"] = "Unhandled"
            return json.dumps({"errorType": type(error).__name__, "errorMessage": str(error)}).encode()

    def ended(self, name):
        arn = f"{self.machine.replace('stateMachine', 'execution')}:{name}"

        def execution():
            described = client("stepfunctions").describe_execution(executionArn=arn)
            return described["status"] != "RUNNING" and described

        return wait_until(execution)

    def queue_url(self, worker):
        return self.known[self.template.queues[worker]]

    def take_nudges(self, worker):
        """A batch for the worker, as Lambda's poller would make it. Waits for one that was sent with a delay."""
        url = self.queue_url(worker)
        messages = wait_until(
            lambda: client("sqs").receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages")
        )
        for message in messages:
            client("sqs").delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return {"Records": [{"messageId": each["MessageId"], "body": each["Body"]} for each in messages]}

    def wake(self, worker, seconds=None):
        assert self.invoke(worker, self.take_nudges(worker), seconds) == {"batchItemFailures": []}

    def nudges(self, worker):
        """How many are ready, and how many are delayed."""
        counts = client("sqs").get_queue_attributes(QueueUrl=self.queue_url(worker), AttributeNames=["All"])[
            "Attributes"
        ]
        return int(counts["ApproximateNumberOfMessages"]), int(counts["ApproximateNumberOfMessagesDelayed"])


class CloudApi(Api):
    """The API through its Lambda handler."""

    def __init__(self, cloud, key):
        self.cloud = cloud
        self.key = key

    def request(self, method, target, body=None, headers=None):
        headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        reply = self.cloud.invoke("api", gateway_event(method, target, body, headers))
        return Reply(reply["statusCode"], reply["headers"], reply["body"])
