import pytest

from onefold_cli.client import connect
from onefold_cli.errors import CommandError


@pytest.mark.parametrize(
    ("url", "key", "message"),
    [
        ("localhost:8420", "secret", "ONEFOLD_URL must start with"),
        ("http://[localhost", "secret", "ONEFOLD_URL must start with"),
        ("http://localhost:8420", "", "ONEFOLD_KEY must hold"),
        ("http://localhost:8420", "sec\nret…", "ONEFOLD_KEY holds"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, url, key, message):
    monkeypatch.setenv("ONEFOLD_URL", url)
    monkeypatch.setenv("ONEFOLD_KEY", key)
    with pytest.raises(CommandError, match=message), connect():
        pass
