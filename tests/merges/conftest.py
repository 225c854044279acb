import pytest

from tests.support.kinds import Adopted, Contacts


@pytest.fixture
def records(request, api, sql):
    """Contacts. A test that is marked `for_either_kind` runs a second time, with an adopted table."""
    return {"contacts": Contacts, "adopted": Adopted}[getattr(request, "param", "contacts")](api, sql)


@pytest.fixture
def pair(records):
    """A survivor, and a duplicate that has more to give."""
    return (
        records.new(first_name="Ada", email="ada@example.com"),
        records.new(first_name="Augusta", job_title="Analyst", email="augusta@example.com"),
    )


@pytest.fixture
def everything(sql, records):
    """Every row that a merge may change, for showing that a failed one changed none."""
    ours = "contacts organizations memberships lookups aliases notes tasks events outbox dropped_rows"
    tables = (*(f"onefold.{table}" for table in ours.split()), *records.own_tables)
    return lambda: {table: sql(f"SELECT t::text FROM {table} t ORDER BY 1") for table in tables}
