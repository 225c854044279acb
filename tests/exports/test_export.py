import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onefold.workspaces.service import create_workspace
from tests.imports.support import Importer, counts

FORMATS = ["csv", "jsonl"]


def contents(importer):
    """Every record, with names in place of the ids that another workspace cannot share."""
    organizations = importer.organizations()
    names = {each["id"]: (each["name"], each["domains"]) for each in organizations}
    found = []
    for record in organizations + importer.contacts():
        kept = {key: value for key, value in record.items() if key not in ("id", "version", "created_at", "updated_at")}
        kept["parent_id"] = names.get(record.get("parent_id"))
        kept["organizations"] = sorted(
            repr((names[link["id"]], link["role"])) for link in record.get("organizations", ())
        )
        found.append(repr(kept))
    return sorted(found)


@pytest.fixture
def filled(api):
    shop, twin = api.organization(name="Acme", domains=["shop.example"]), api.organization(name="Acme")
    group = api.organization(name="=Group", phones=["22 12 34 56"], address={"city": "Oslo"}, custom={"seats": 0})
    api.patch(f"/organizations/{shop['id']}", {"parent_id": group["id"]})
    api.organization()
    for _ in range(2):
        api.contact(first_name="Ann", emails=["a@example.com"])
    api.contact()
    api.contact(
        first_name="=HYPERLINK(1)",
        last_name="'+Lee  Ray",
        emails=["z@example.com", "-b@example.com"],
        phones=["+47 22 12 34 56", "ask; for Ann"],
        job_title="Dr.",
        birth_date="--02-29",
        address={"street": "1 Quay\r\nFloor 2", "postal_code": "1,200"},
        organizations=[{"id": shop["id"], "role": "Owner"}, {"id": twin["id"]}],
        tags=["@a,b", "c;d", '"e"', "* myContacts"],
        external_ids=[{"source": "crm", "id": "007"}],
        email_opt_out=True,
        custom={
            "big": 2**70,
            "no": False,
            "none": None,
            "deep": {"list": [1.5, ""]},
            "version": "e\u0301 ",
            "Email": "x",
        },
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("order", [("organization", "contact"), ("contact", "organization")])
def test_an_export_imports_into_an_empty_workspace_as_the_same_records(importer, stranger, filled, format, order):
    copy = Importer(stranger)
    for kind in order:
        text = importer.pages("/export", kind=kind, format=format, limit=3)
        assert copy.run(text)["warnings"] == 0
        assert importer.run(text) == counts(unchanged=4)
        assert copy.run(text) == counts(unchanged=4)
    assert contents(copy) == contents(importer)


def test_no_cell_of_a_csv_export_would_run_as_a_formula(importer, filled):
    text = importer.pages("/export") + importer.pages("/export", kind="organization")
    cells = [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]
    assert "'=HYPERLINK(1)" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r"))]


def test_an_export_that_was_edited_updates_its_records(importer, api):
    api.contact(first_name="Ann", job_title="Buyer")
    assert importer.run(importer.pages("/export").replace("Buyer", "Boss")) == counts(updated=1)
    assert [each["job_title"] for each in importer.contacts()] == ["Boss"]


def test_a_page_is_cut_to_fit_a_reply(importer, api, monkeypatch):
    monkeypatch.setattr("onefold.paging.MAX_PAGE_CHARACTERS", 10)
    ids = [api.contact()["id"] for _ in range(3)]
    assert api.get("/export")["next_cursor"] == ids[0]
    assert [row["id"] for row in csv.DictReader(io.StringIO(importer.pages("/export")))] == ids


def test_the_pages_tell_how_far_an_export_has_come(api, stranger):
    for each in api, api, api, stranger:
        each.contact()
    first = api.get("/export", limit=2, total=True)
    last = api.get("/export", limit=2, total=True, cursor=first["next_cursor"])
    assert [(page["rows"], page["total"]) for page in (first, last)] == [(2, 3), (1, None)]


TEXT = st.text(st.sampled_from("aÃ©語'\"=+-@[]{},;|\\ \t\r\n\x1b\xa0\u0301\ufeff\u2028"), max_size=6)
LABEL = TEXT.map(lambda text: text + "x")


@pytest.mark.parametrize("format", FORMATS)
@given(name=TEXT, street=TEXT, tags=st.lists(LABEL, max_size=2), custom=st.dictionaries(TEXT, TEXT, max_size=2))
def test_any_text_survives_the_round_trip(api, runtime, format, name, street, tags, custom):
    original, copy = (Importer(api.with_key(create_workspace(runtime, "Test").key)) for _ in range(2))
    original.api.contact(first_name=name, address={"street": street}, tags=tags, phones=tags, custom=custom)
    copy.run(original.pages("/export", format=format))
    assert contents(copy) == contents(original)
