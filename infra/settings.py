"""A deployment's settings, each read from the CDK context as `onefold:<name>`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from onefold.settings import Certificates, Settings

PREFIX = "onefold:"


class SettingsError(Exception):
    """The settings cannot make a working stack."""


def _whole_secret_arn(arn: str) -> str:
    """Requires the whole ARN, because an IAM policy with a partial one matches nothing."""
    if not re.fullmatch(r"arn:[\w-]+:secretsmanager:.+:secret:.+-\w{6}", arn):
        raise ValueError("Must be a secret's whole ARN, which ends in a dash and six characters")
    return arn


Names = Annotated[tuple[str, ...], BeforeValidator(lambda it: it.replace(",", " ").split() if type(it) is str else it)]
SecretArn = Annotated[str, AfterValidator(_whole_secret_arn)]
Concurrency = Annotated[int, Field(ge=2, le=1000)]


class Deployment(BaseModel):
    # A misspelt name must not pass: in place of the team's database, it would make a new and empty one.
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, coerce_numbers_to_str=True)

    stack_name: str = Field("Onefold", pattern=r"^[A-Za-z][A-Za-z0-9-]{0,39}$")
    protect: bool = True
    email: str | None = None
    architecture: Literal["arm64", "x86_64"] = "arm64"

    # A network and a database of the stack's own.
    highly_available: bool = False
    postgres_version: str = Field("17.9", pattern=r"^\d+\.\d+$")
    min_capacity: float = Field(0.5, ge=0.5, le=256, multiple_of=0.5)
    max_capacity: float = Field(8, ge=1, le=256, multiple_of=0.5)

    # Or the team's.
    vpc_id: str | None = None
    subnet_ids: Names = ()
    database_host: str | None = None
    database_port: int = Field(5432, ge=1, le=65535)
    database_name: str = "onefold"
    database_secret_arn: SecretArn | None = None
    database_secret_key_arn: str | None = None
    database_security_group_id: str | None = None
    database_ca: FilePath | None = None
    database_connections: int | None = None

    # For a database that an earlier stack has written.
    vault_secret_arn: SecretArn | None = None
    vault_secret_key_arn: str | None = None

    requests_per_second: int = Field(500, ge=1)
    api_concurrency: Concurrency = 50
    merge_concurrency: Concurrency = 16
    deliver_concurrency: Concurrency = 8
    reserve_concurrency: bool = True

    # Passed on to the functions.
    egress_allow: Names = ()
    retry_waits: Names = ()
    retention_days: str | None = None
    receiver_ca: Certificates | None = None  # It goes into the layer.

    @classmethod
    def from_context(cls, context: dict[str, Any]) -> Self:
        ours = {name.removeprefix(PREFIX): value for name, value in context.items() if name.startswith(PREFIX)}
        try:
            deployment = cls.model_validate(ours)
            Settings(**deployment.runtime_settings)  # Refused now, rather than by every function after the deploy.
        except ValidationError as error:
            raise SettingsError("\n".join(map(_explain, error.errors()))) from None
        return deployment

    @property
    def runtime_settings(self) -> dict[str, Any]:
        values = {
            "egress_allow": ",".join(self.egress_allow),
            "retry_waits": ",".join(self.retry_waits),
            "retention_days": self.retention_days,
        }
        return {name: value for name, value in values.items() if value}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for name, companions in NEEDS.items():
            missing = [to_camel(each) for each in companions if not getattr(self, each)]
            if name in self.model_fields_set and missing:
                raise ValueError(f"{PREFIX}{to_camel(name)} also needs {' and '.join(missing)}")
        if len(set(self.subnet_ids)) == 1:
            raise ValueError(f"{PREFIX}subnetIds needs subnets in at least two zones")
        if self.min_capacity > self.max_capacity:
            raise ValueError(f"{PREFIX}minCapacity is above maxCapacity")
        return self


NEEDS = {
    "vpc_id": ["subnet_ids"],
    "subnet_ids": ["vpc_id"],
    "database_host": ["database_secret_arn", "database_connections"],
    "database_port": ["database_host"],
    "database_name": ["database_host"],  # Renaming the stack's own database would replace it with an empty one.
    "database_secret_arn": ["database_host"],
    "database_secret_key_arn": ["database_host"],
    "database_security_group_id": ["database_host"],
    "vault_secret_key_arn": ["vault_secret_arn"],
}


def _explain(problem: ErrorDetails) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return f"{message}."
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f"{PREFIX}{name}: No such setting."
    return f"{PREFIX}{to_camel(name)}: {message}."
