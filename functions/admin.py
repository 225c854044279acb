"""The operator's commands, for those whom IAM lets invoke this function. A new key is in the reply and nowhere else."""

from dataclasses import asdict
from typing import Literal

from onefold import adoption, checks
from onefold.aws.handlers import Event, lambda_handler
from onefold.errors import Refusal
from onefold.logs import log
from onefold.models import Input, parse
from onefold.runtime import Deadline, Runtime
from onefold.workspaces.service import create_recovery_key, create_workspace


class Command(Input):
    command: Literal["create-workspace", "create-key", "check", "adopt", "unadopt"]
    name: str = ""
    workspace_id: str = ""


class Adopt(adoption.Options):
    command: Literal["adopt"]
    workspace_id: str = ""


class Unadopt(Input):
    command: Literal["unadopt"]
    kind: str


@lambda_handler
def handler(runtime: Runtime, event: Event, _: Deadline) -> Event:
    try:
        request = _request(event)
        log.info("Running a command", command=request.command)
        match request:
            case Adopt():
                with runtime.transaction(request.workspace_id) as tx:
                    return adoption.adopt(tx, request).model_dump()
            case Unadopt():
                with runtime.transaction() as tx:
                    adoption.unadopt(tx, request.kind)
                return {"unadopted": request.kind}
            case Command(command="create-workspace"):
                return create_workspace(runtime, request.name).model_dump()
            case Command(command="create-key"):
                return create_recovery_key(runtime, request.workspace_id).model_dump(include={"id", "key"})
            case _:
                findings = [asdict(each) for each in checks.run(runtime)]
                return {"sound": not findings, "findings": findings}
    except Refusal as refusal:
        return {"error": refusal.detail}
    finally:
        runtime.database.close()


def _request(event: Event) -> Command | Adopt | Unadopt:
    match event:
        case {"command": "adopt"}:
            return parse(Adopt, event)
        case {"command": "unadopt"}:
            return parse(Unadopt, event)
    return parse(Command, event)
