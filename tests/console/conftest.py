import pytest

from tests.console.sample_workspace import SampleWorkspace
from tests.console.support import Console


@pytest.fixture
def console(runtime, workspace):
    """Signed in as the workspace's admin."""
    return Console(runtime, workspace.key)


@pytest.fixture
def sample(api, receiver):
    return SampleWorkspace(api, receiver)
