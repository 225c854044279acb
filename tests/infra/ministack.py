"""Runs ministack, an emulator of AWS, with IAM enforced, and deploys a synthesized template to it."""

import io
import json
import os
import signal
import subprocess
import zipfile
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import boto3
import psycopg
from botocore.config import Config

from infra.layer import PYTHON, built, lambda_python, uv
from tests.e2e.processes import eventually
from tests.support.api import Api, Reply
from tests.support.stacks import ACCOUNT, HOST_ARCHITECTURE, REGION, THEIR_DATABASE, THEIR_NETWORK, synthesize
from tests.support.tls_postgres import free_port, tls_postgres

VERSION = "1.5.33"  # Its pins clash with ours, so it has a venv of its own.
LEFT_OUT = {
    # These refuse plain HTTP, which is all that ministack speaks here.
    "AWS::SQS::QueuePolicy",
    "AWS::SNS::TopicPolicy",
    "AWS::S3::BucketPolicy",
    # It has no metric arithmetic.
    "AWS::CloudWatch::Alarm",
    "AWS::CloudWatch::Dashboard",
}


def _install(folder):
    uv("venv", "--python", lambda_python(), folder)  # It runs the functions on its own interpreter.
    uv("pip", "install", "--compile-bytecode", "--python", folder, f"ministack=={VERSION}", "boto3")


@contextmanager
def deployed(folder):
    """The stack, on a team's own network and Postgres, and with a layer for this machine's processor."""
    with tls_postgres() as postgres, _ministack(folder) as aws:
        login = postgres.new_login()
        secret = aws.client("secretsmanager").create_secret(Name="crm", SecretString=json.dumps(login))
        aws.connect = partial(
            psycopg.connect,
            host=postgres.host,
            port=postgres.port,
            dbname=postgres.name,
            user=login["username"],
            password=login["password"],
            autocommit=True,
        )
        database = THEIR_DATABASE | {
            "databaseHost": postgres.host,
            "databasePort": postgres.port,
            "databaseName": postgres.name,
            "databaseSecretArn": secret["ARN"],
            "databaseCa": str(postgres.ca),
        }
        aws.deploy(synthesize(**THEIR_NETWORK, **database, architecture=HOST_ARCHITECTURE, egressAllow="127.0.0.0/8"))
        yield aws


@contextmanager
def _ministack(folder):
    port = free_port()
    environment = {
        "PATH": os.defpath,
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "AUTH": "true",
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "MINISTACK_ACCOUNT_ID": ACCOUNT,
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
        "DOCKER_HOST": f"unix://{folder}/none",  # With a real Docker, it would tidy away containers.
    }
    python = built(f"ministack-{VERSION}-python-{PYTHON}", [], _install) / "bin" / "python"
    with (folder / "ministack.log").open("w") as log:
        server = subprocess.Popen(
            [python, "-m", "ministack"], cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        emulator = Emulator(port, folder / "ministack.log")
        eventually(lambda: emulator.http("GET", "/_ministack/health").status == 200, despite=OSError)
        yield emulator
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # Its functions' processes would outlive a gentler end.
        server.wait()


class Emulator:
    def __init__(self, port, own_log):
        self.port = port
        self.own_log = own_log
        self.client = cache(self._client)
        self.connect = None  # To the stack's database, as the application would.
        self.template = None
        self.outputs = {}

    def _client(self, service):
        return boto3.Session("test", "test", region_name=REGION).client(
            service, endpoint_url=f"http://127.0.0.1:{self.port}", config=Config(retries={"total_max_attempts": 1})
        )

    def http(self, method, target, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def deploy(self, template):
        """Does what `cdk bootstrap` and `cdk deploy` do."""
        self.template = template
        bucket, s3 = f"cdk-hnb659fds-assets-{ACCOUNT}-{REGION}", self.client("s3")
        self.client("ssm").put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Type="String", Value="99")
        s3.create_bucket(Bucket=bucket)
        for key, folder in template.assets.items():
            s3.put_object(Bucket=bucket, Key=key, Body=_zipped(folder))
        s3.put_object(Bucket=bucket, Key="template.json", Body=_for_ministack(template))

        stacks = self.client("cloudformation")
        url = f"http://127.0.0.1:{self.port}/{bucket}/template.json"
        stacks.create_stack(StackName="Onefold", TemplateURL=url, Capabilities=["CAPABILITY_IAM"], DisableRollback=True)
        eventually(lambda: self._stack()["StackStatus"] != "CREATE_IN_PROGRESS")
        events = stacks.describe_stack_events(StackName="Onefold")["StackEvents"]
        assert self._stack()["StackStatus"] == "CREATE_COMPLETE", [
            each.get("ResourceStatusReason") for each in events[:3]
        ]
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in self._stack()["Outputs"]}

    def physical_id(self, logical_id):
        detail = self.client("cloudformation").describe_stack_resource(
            StackName="Onefold", LogicalResourceId=logical_id
        )
        return detail["StackResourceDetail"]["PhysicalResourceId"]

    def function_name(self, handler):
        [id] = [
            id
            for id, each in self.template.by_id("Lambda::Function").items()
            if each["Handler"] == f"{handler}.handler"
        ]
        return self.physical_id(id)

    def backlog(self, worker):
        """How many of the worker's nudges are ready, delayed or being worked on."""
        url = self.physical_id(self.template.queues[worker])
        attributes = self.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        return sum(int(value) for name, value in attributes.items() if name.startswith("ApproximateNumberOfMessages"))

    @contextmanager
    def dropping_nudges(self, worker):
        """The nudge that the block sends reaches the worker's queue, and is thrown away there."""
        id, functions = self.template.queues[worker], self.client("lambda")
        mappings = functions.list_event_source_mappings()["EventSourceMappings"]
        [mapping] = [each["UUID"] for each in mappings if id in each["EventSourceArn"]]
        eventually(lambda: not self.backlog(worker))
        functions.update_event_source_mapping(UUID=mapping, Enabled=False)
        yield
        assert self.backlog(worker) == 1
        self.client("sqs").purge_queue(QueueUrl=self.physical_id(id))
        functions.update_event_source_mapping(UUID=mapping, Enabled=True)

    def admin(self, **command):
        reply = self.client("lambda").invoke(FunctionName=self.outputs["AdminFunction"], Payload=json.dumps(command))
        return json.load(reply["Payload"])

    def bring_schedule_forward(self):
        """Has the deployed schedule fire once, now, to spare the test a minute's wait."""
        [logical_id] = self.template.by_id("Scheduler::Schedule")
        name, scheduler = self.physical_id(logical_id), self.client("scheduler")
        scheduler.update_schedule(
            Name=name,
            Target=scheduler.get_schedule(Name=name)["Target"],
            ScheduleExpression=f"at({datetime.now(UTC):%Y-%m-%dT%H:%M:%S})",
            FlexibleTimeWindow={"Mode": "OFF"},
            State="ENABLED",
        )

    def log(self):
        pages = self.client("logs").get_paginator("filter_log_events").paginate(logGroupName=self.outputs["LogGroup"])
        return [line for page in pages for event in page["events"] for line in event["message"].splitlines()]

    def _stack(self):
        return self.client("cloudformation").describe_stacks(StackName="Onefold")["Stacks"][0]


class DeployedApi(Api):
    """The API through the emulated gateway."""

    def __init__(self, emulator, key):
        self.emulator = emulator
        self.key = key

    def request(self, method, target, body=None, headers=None):
        binary = isinstance(body, bytes)
        headers = {
            "Host": urlsplit(self.emulator.outputs["Url"]).netloc,
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/octet-stream" if binary else "application/json",
        } | (headers or {})
        return self.emulator.http(method, target, body if binary or body is None else json.dumps(body), headers)


def _for_ministack(template):
    [secret], [schedule] = template.by_id("SecretsManager::Secret"), template.by_id("Scheduler::Schedule")
    # On AWS both give a secret's ARN. In ministack only the second does.
    text = json.dumps(template.json).replace(json.dumps({"Ref": secret}), json.dumps({"Fn::GetAtt": [secret, "Id"]}))
    changed = json.loads(text)
    changed["Resources"] = {id: each for id, each in changed["Resources"].items() if each["Type"] not in LEFT_OUT}
    changed["Resources"][schedule]["Properties"]["State"] = "DISABLED"  # No sweep may cover for a nudge that failed.
    del changed["Outputs"]["DashboardName"]
    return json.dumps(changed)


def _zipped(folder):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()
