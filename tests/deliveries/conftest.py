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
def next_check_in(monkeypatch):
    """A function that waits until the running worker has made a whole check-in, and so has seen what came before."""
    begun, check_in = [], worker.check_in
    monkeypatch.setattr(worker, "check_in", lambda *arguments: begun.append(1) or check_in(*arguments))

    def wait():
        seen = len(begun)
        wait_until(lambda: len(begun) >= seen + 2)

    return wait
