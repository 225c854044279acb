import pytest

from onefold.duplicates.worker import work
from onefold.runtime import Deadline


@pytest.fixture
def scan(api, runtime):
    """Scans, and returns the groups."""

    def run(kind="contact", **options):
        started = api.post("/duplicate-scans", {"kind": kind} | options, expect=202)
        work(runtime, Deadline(900))
        assert api.get(f"/duplicate-scans/{started['id']}")["status"] == "succeeded"
        return api.items("/duplicates", kind=kind)

    return run


@pytest.fixture
def copies(api):
    """Makes that many records of one person, and returns their ids."""

    def make(number, first_name="Ingrid", last_name="Halvorsen"):
        email = f"{first_name}.{last_name}@example.org"
        return [api.contact(first_name=first_name, last_name=last_name, emails=[email])["id"] for _ in range(number)]

    return make
