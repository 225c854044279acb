"""The layer's size, each handler's cold import, and what deliveries and merges would cost on AWS.

The costs come from the stack deployed to ministack: invocations, durations and messages are counted there, on this
machine's processor, and priced at AWS's list prices.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from infra.layer import ROOT, build_layer, lambda_python, size_of
from tests.e2e.processes import eventually
from tests.infra.ministack import DeployedApi, deployed
from tests.support.races import wait_until
from tests.support.receivers import Receiver, reply
from tests.support.stacks import HOST_ARCHITECTURE
from tests.support.subscribers import Subscriber, add_contacts

# Dollars in us-east-1, for arm64, before any free tier.
PRICES = {
    "invocations": 0.20e-6,
    "GB-seconds": 0.0000133334,
    "SQS requests": 0.40e-6,
    "API requests": 1e-6,
    "transitions": 25e-6,
}
TRANSITIONS_PER_WORKFLOW = 3  # Start, the task and End.
RECEIVER_SECONDS = 0.1
COLD_STARTS = 7


def measure_layer():
    layer = build_layer("arm64")
    with tempfile.TemporaryDirectory() as folder:
        zipped = Path(shutil.make_archive(f"{folder}/layer", "zip", layer)).stat().st_size
    print(f"Layer: {size_of(layer) / 2**20:.0f} MB, {zipped / 2**20:.0f} MB zipped")

    path = [str(ROOT / "functions"), str(build_layer(HOST_ARCHITECTURE) / "python")]
    print(f"Cold import in ms of processor time, the median of {COLD_STARTS}:")
    for handler in sorted(each.stem for each in (ROOT / "functions").glob("[a-z]*.py")):
        code = f"import sys; from time import process_time as now; sys.path[:0] = {path}; began = now()"
        code += f"; import {handler}; print(now() - began)"
        command = [lambda_python(), "-I", "-S", "-B", "-c", code]
        seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(COLD_STARTS))
        print(f"  {handler:16}{seconds * 1000:5.0f}")


def measure_cost():
    with tempfile.TemporaryDirectory() as folder, deployed(Path(folder)) as aws, Receiver(_slow_answer) as receiver:
        meter = Meter(aws)
        print(f"Deliveries: routing, sending and their queues, to receivers that take {RECEIVER_SECONDS} s")
        _deliveries(meter, receiver, None, connections=1, writes=2, contacts=1, gap=1)  # Warms the functions,
        _deliveries(meter, receiver, None, connections=4, writes=5, contacts=1000, gap=0)  # and more instances of them.
        _deliveries(meter, receiver, "in bulk, to 4 connections", connections=4, writes=5, contacts=1000, gap=0)
        _deliveries(meter, receiver, "50 single writes a second", connections=1, writes=1000, contacts=1, gap=0.02)
        _deliveries(meter, receiver, "each alone", connections=1, writes=10, contacts=1, gap=2.5)
        print("Merges: planning, executing, the workflow, and routing their events")
        _merges_singly(meter, None, 2)
        _merges_singly(meter, "one at a time", 50)
        _merges_in_a_batch(meter, "in a batch", 1000)


def _deliveries(meter, receiver, title, *, connections, writes, contacts, gap):
    api = meter.new_workspace()
    for _ in range(connections):
        Subscriber(api, receiver.url)
    receiver.requests.clear()
    count = connections * writes * contacts
    with meter.pricing(title, count, ["route", "deliver"]):
        start = time.monotonic()
        for write in range(writes):
            time.sleep(max(0, start + write * gap - time.monotonic()))
            add_contacts(api, contacts)
        wait_until(lambda: len(receiver.requests) >= count, seconds=600)


def _merges_singly(meter, title, count):
    api = meter.new_workspace()
    pairs = _pairs(api, count)
    with meter.pricing(title, count, ["api", "execute_merge", "route"]):
        for pair in pairs:
            plan = api.post("/merge-plans", pair)
            api.post(f"/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
            eventually(meter.workflows_have_ended)
    assert [merge["status"] for merge in api.items("/merges")] == ["succeeded"] * count


def _merges_in_a_batch(meter, title, count):
    api = meter.new_workspace()
    pairs = _pairs(api, count)
    with meter.pricing(title, count, ["api", "execute_merge", "route"]):
        batch = api.post("/merge-batches", {"groups": pairs})
        api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
        eventually(meter.workflows_have_ended)
    assert api.get(f"/merge-batches/{batch['id']}")["totals"]["succeeded"] == count


def _pairs(api, count):
    survivors, absorbed = add_contacts(api, count), add_contacts(api, count, job_title="Buyer")
    return [{"survivor_id": a["id"], "absorbed_ids": [b["id"]]} for a, b in zip(survivors, absorbed, strict=True)]


def _slow_answer(handler):
    time.sleep(RECEIVER_SECONDS)
    reply()(handler)


class Meter:
    def __init__(self, aws):
        self.aws = aws
        [machine] = aws.template.by_id("StepFunctions::StateMachine")
        self.machine = aws.physical_id(machine)

    def new_workspace(self):
        return DeployedApi(self.aws, self.aws.admin(command="create-workspace", name="Bench")["key"])

    def workflows_have_ended(self):
        return not self._executions(statusFilter="RUNNING")

    @contextmanager
    def pricing(self, title, count, handlers):
        before = self._usage(handlers)
        yield
        used = self._usage(handlers) - before
        assert used["invocations"], "Nothing was counted."
        if title:
            dollars = sum(PRICES[name] * amount for name, amount in used.items()) / count * 1e6
            amounts = ", ".join(f"{round(amount, 1):g} {name}" for name, amount in used.items())
            print(f"  {title}: ${dollars:.2f} a million ({count:,} took {amounts})")

    def _usage(self, handlers):
        """Lambda's report of an invocation names no function, so those that ran are told apart by their memory."""
        eventually(lambda: not self.aws.backlog("route") + self.aws.backlog("deliver"))
        used, log = Counter(), "\n".join(self.aws.log())
        sizes = {self.aws.template.functions[handler]["MemorySize"] for handler in handlers}
        for milliseconds, megabytes in re.findall(r"Billed Duration: (\d+) ms\sMemory Size: (\d+) MB", log):
            if int(megabytes) in sizes:
                used["invocations"] += 1
                used["GB-seconds"] += int(milliseconds) / 1000 * int(megabytes) / 1024
        for messages in re.findall(r"processed (\d+) SQS messages", self.aws.own_log.read_text()):
            used["SQS requests"] += int(messages) + 2  # Each was sent, and the batch was received and deleted.
        if "api" in handlers:
            used["API requests"] = log.count('"message":"Answered"')
            used["transitions"] = len(self._executions()) * TRANSITIONS_PER_WORKFLOW
        return used

    def _executions(self, **only):
        steps = self.aws.client("stepfunctions")
        return steps.list_executions(stateMachineArn=self.machine, maxResults=1000, **only)["executions"]


if __name__ == "__main__":
    parts = {"layer": measure_layer, "cost": measure_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, both")
    chosen = parser.parse_args().part
    for part in [chosen] if chosen else parts:
        parts[part]()
