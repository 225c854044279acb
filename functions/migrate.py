"""Migrates the database during a deploy. CloudFormation calls this, and holds the new code back until it answers."""

import json
import time
from urllib.request import Request, urlopen

import psycopg

from onefold.adoption import upgrade
from onefold.aws.handlers import Event, lambda_handler
from onefold.db import Database
from onefold.errors import Conflict, Refusal
from onefold.key_check import has_the_databases_key
from onefold.logs import log, log_fault
from onefold.runtime import Deadline, Runtime

CONNECTION_TRIES = 8
PAUSE_SECONDS = 5
MAX_REASON_LENGTH = 1000  # CloudFormation takes 4,096 bytes in all.


@lambda_handler
def handler(runtime: Runtime, event: Event, _: Deadline) -> None:
    try:
        if _goes_forward(event):
            _wait_for(runtime.database)
            log.info("Migrated", applied=upgrade(runtime.database))
            if not has_the_databases_key(runtime):
                raise Conflict("The database was written with another vault secret. Set vaultSecretArn to that one.")
    except Refusal as refusal:
        _answer(event, "FAILED", refusal.detail)
    except Exception as error:
        log_fault("The migration failed", error)
        _answer(event, "FAILED", f"The migration failed with {type(error).__name__}. The log has more.")
    else:
        _answer(event, "SUCCESS")
    finally:
        runtime.database.close()


def _goes_forward(event: Event) -> bool:
    """Whether to migrate. A rollback arrives as an update to fewer migrations; it and a removal change nothing."""
    before = event.get("OldResourceProperties", {}).get("Migrations", 0)
    return event["RequestType"] != "Delete" and int(event["ResourceProperties"]["Migrations"]) >= int(before)


def _wait_for(database: Database) -> None:
    """A new network or security group can take a moment to carry traffic, and giving up would undo the deploy."""
    for _ in range(CONNECTION_TRIES):
        try:
            database.connect().close()
            return
        except psycopg.OperationalError as error:
            cause = error.__cause__ or error  # Safe to quote: no row has been read, and it never holds the password.
        time.sleep(PAUSE_SECONDS)
    raise Conflict(f"Could not connect to the database: {cause}")


def _answer(event: Event, status: str, reason: str = "") -> None:
    answer = {name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    answer |= {"Status": status, "Reason": reason[:MAX_REASON_LENGTH], "PhysicalResourceId": "schema"}
    # The address is signed for an empty content type.
    request = Request(event["ResponseURL"], json.dumps(answer).encode(), {"Content-Type": ""}, method="PUT")
    urlopen(request, timeout=30).close()
