import pytest

from onefold.imports.jobs import turn
from tests.support.events import events


@pytest.fixture(params=["one batch", "a batch a row"])
def batch_size(request, monkeypatch):
    """Where one batch ends and the next begins must make no difference to the result."""
    if request.param == "a batch a row":
        monkeypatch.setattr(turn, "BATCH_ROWS", 1)


@pytest.fixture
def run(importer, sql, batch_size):
    """Previews a file and then imports it. Returns the counts, which must be the same both times."""

    def preview_and_run(content, **options):
        path, before = importer.upload(content, **options), events(sql)
        previewed = importer.finish(path, "preview")
        assert events(sql) == before
        done = importer.finish(path)
        assert previewed["counts"] == done["counts"]
        return done["counts"]

    return preview_and_run
