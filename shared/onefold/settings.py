"""The operator's settings, each read from an environment variable named ONEFOLD_<NAME>."""

import ssl
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, IPvAnyNetwork, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from onefold.public_url import PublicUrl


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _with_certificates(file: Path) -> Path:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
    except OSError:
        raise ValueError("must be a readable file of certificates in PEM") from None
    return file.resolve()


def _public_url(value: Any) -> Any:
    return PublicUrl.parse(value) if isinstance(value, str) else value


Certificates = Annotated[FilePath, AfterValidator(_with_certificates)]
Seconds = Annotated[float, Field(ge=0, le=30 * 86400)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ONEFOLD_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str | None = Field(None, repr=False)
    public_url: Annotated[PublicUrl | None, NoDecode, BeforeValidator(_public_url)] = None
    statement_timeout_seconds: PositiveInt = 300
    egress_allow: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split)] = ()
    retry_waits: Annotated[tuple[Seconds, ...], NoDecode, BeforeValidator(_split)] = (60, 300, 1800, 7200, 21600)
    retention_days: PositiveInt = 30
    receiver_ca: Certificates | None = None
    metrics_token: str | None = Field(None, repr=False)
