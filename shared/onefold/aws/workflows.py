"""Workflows on AWS: executions of the merge state machine."""

import json
from contextlib import suppress
from typing import Literal

from onefold.aws_clients import client


class StateMachineWorkflows:
    def __init__(self, state_machine_arn: str) -> None:
        self._arn = state_machine_arn

    def start(self, name: str) -> None:
        """A repeated start succeeds while the execution runs, and is refused once it has ended. Both mean started."""
        steps = client("stepfunctions")
        with suppress(steps.exceptions.ExecutionAlreadyExists):
            steps.start_execution(stateMachineArn=self._arn, name=name, input=json.dumps({"name": name}))

    def status(self, name: str) -> Literal["missing", "running", "ended"]:
        steps = client("stepfunctions")
        arn = f"{self._arn.replace(':stateMachine:', ':execution:')}:{name}"
        try:
            return "running" if steps.describe_execution(executionArn=arn)["status"] == "RUNNING" else "ended"
        except steps.exceptions.ExecutionDoesNotExist:
            return "missing"
