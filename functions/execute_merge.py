"""The workflow's task: executes one merge, or one run of a batch."""

from onefold.aws.handlers import Event, lambda_handler
from onefold.merges.workflow.tasks import execute
from onefold.runtime import Deadline, Runtime


@lambda_handler
def handler(runtime: Runtime, event: Event, deadline: Deadline) -> Event:
    return {"outcome": execute(runtime, event["name"], deadline)}
