"""Wraps each Lambda handler: gives it a runtime and a deadline, and keeps personal data out of its errors."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from onefold.aws.runtime import lambda_runtime
from onefold.logs import log, log_fault
from onefold.runtime import Deadline, Runtime

MARGIN_SECONDS = 5  # To send the next nudge and answer, once the work has stopped.

Event = dict[str, Any]
Handler = Callable[[Event, LambdaContext], Any]


def lambda_handler(work: Callable[[Runtime, Event, Deadline], Any]) -> Handler:
    @wraps(work)
    def handler(event: Event, context: LambdaContext) -> Any:
        log.append_keys(function=context.function_name, invocation_id=context.aws_request_id, correlation_id=None)
        deadline = Deadline(context.get_remaining_time_in_millis() / 1000 - MARGIN_SECONDS)
        try:
            return work(lambda_runtime(), event, deadline)
        except Exception as error:
            log_fault("An invocation failed", error)
            name = type(error).__name__
        raise _blank_error(name, context)

    return handler


def _blank_error(name: str, context: LambdaContext) -> Exception:
    """An error with the real one's name, by which a workflow decides to retry, but without its message or cause.

    Lambda copies an error's message to its log and to the workflow's history, and it may quote a person's data.
    """
    error: Exception = type(name, (Exception,), {})(f"See the log of invocation {context.aws_request_id}.")
    return error
