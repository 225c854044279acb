"""Answers the HTTP API and the console."""

from onefold.app import handle
from onefold.aws.handlers import Event, lambda_handler
from onefold.logs import log
from onefold.runtime import Deadline, Runtime


@lambda_handler
def handler(runtime: Runtime, event: Event, _: Deadline) -> Event:
    reply = handle(runtime, event)
    # This line ties the gateway's access log, which has the path, to the correlation id.
    log.info("Answered", status=reply["statusCode"], gateway_id=event["requestContext"]["requestId"])
    return reply
