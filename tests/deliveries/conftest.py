import pytest

from onefold.deliveries.push import worker
from tests.support.races import wait_until
from tests.support.subscribers import Subscriber


@pytest.fixture
def hook(api, receiver):
    """A subscription to contact.created that is sent to `receiver`."""
    return Subscriber(api, receiver.url)


@pytest.fixture
def puller(api):
    """A subscription to contact.created on a pull connection."""
    return Subscriber(api)


@pytest.fixture
def next_heartbeat(monkeypatch):
    """A function that waits until the running worker has made a whole check-in, and so has seen what came before."""
    begun, run_heartbeat = [], worker.run_heartbeat
    monkeypatch.setattr(worker, "run_heartbeat", lambda *arguments: begun.append(1) or run_heartbeat(*arguments))

    def wait():
        seen = len(begun)
        wait_until(lambda: len(begun) >= seen + 2)

    return wait
