"""The addresses of the stack's resources, which each function gets in environment variables named ONEFOLD_<NAME>."""

from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict

from onefold.edges import Topic

DATABASE_CA = Path(__file__).with_name("database-ca.pem")  # Building the layer puts it here.
RECEIVER_CA = Path(__file__).with_name("receiver-ca.pem")  # And this, if the stack has the setting.


class StackSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ONEFOLD_", env_nested_delimiter="__")

    database_host: str
    database_port: int
    database_name: str
    database_secret: str
    database_ca: Path = DATABASE_CA
    vault_secret: str
    queues: dict[Topic, str]
    state_machine: str
    bucket: str
    notices_topic: str
