"""The workflow's failure task: records the failure of what an execution left unfinished."""

from onefold.aws.handlers import Event, lambda_handler
from onefold.merges.workflow.tasks import fail
from onefold.runtime import Deadline, Runtime


@lambda_handler
def handler(runtime: Runtime, event: Event, _: Deadline) -> None:
    fail(runtime, event["name"])
