import pytest

from tests.client.proxy import Proxy


@pytest.fixture
def proxy(api):
    with Proxy(api).serving() as proxy:
        yield proxy


@pytest.fixture
def waits(monkeypatch):
    """The client sleeps for no time, and its clock moves on instead. This lists the seconds that it asked for."""
    asked = []

    class Time:
        sleep = asked.append

        @staticmethod
        def monotonic():
            return sum(asked)

    monkeypatch.setattr("onefold.client.transport.time", Time)
    monkeypatch.setattr("onefold.client.client.time", Time)
    return asked
