import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.exports import flat
from onefold.workspaces.service import create_workspace
from tests.imports.support import Importer, as_csv, counts
from tests.support.merges import merge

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


@pytest.mark.parametrize("kind", ["contact", "organization"])
def test_a_flat_export_imports_as_the_same_records(importer, stranger, filled, kind):
    copy = Importer(stranger)
    copy.run(importer.pages("/export", kind="contact" if kind == "organization" else "organization"))
    text = importer.pages("/export", kind=kind, flat=True, limit=3)
    assert copy.run(text)["warnings"] == 0
    assert importer.run(text) == counts(unchanged=4)
    assert contents(copy) == contents(importer)


@given(custom=st.dictionaries(TEXT | st.sampled_from(["id", "tags", "ID"]), TEXT | st.sampled_from([0, "0", "TRUE"])))
@settings(max_examples=20)
def test_any_custom_field_survives_a_flat_export(api, runtime, custom):
    original, copy = (Importer(api.with_key(create_workspace(runtime, "Test").key)) for _ in range(2))
    original.api.contact(
        custom=dict.fromkeys(custom, "x"), external_ids=[{"source": "a", "id": "1;2"}, {"source": "b", "id": "1.0"}]
    )
    original.api.contact(
        custom=custom, external_ids=[{"source": "a", "id": f"{key}x".replace("\ufeff", "")} for key in custom]
    )
    copy.run(original.pages("/export", flat=True))
    assert [(each["custom"], each["external_ids"]) for each in copy.contacts()] == [
        (each["custom"], each["external_ids"]) for each in original.contacts()
    ]


@pytest.fixture
def merged(api, importer):
    importer.run(
        "Record ID,Name,Lifecycle Stage\n101,Ann,Lead\n102,Ann,Customer\n103,Ann,\n104,Bo,\n", source="hubspot"
    )
    importer.run("id,Name\n7,Ann\n", source="shop")
    for upload in api.items("/imports"):
        api.delete(f"/imports/{upload['id']}")
    merge(api, "hubspot:101", "hubspot:103")
    merge(api, "hubspot:102", "hubspot:101")
    merge(api, "shop:7", "hubspot:102")


def test_an_id_map_leads_from_each_merged_id_to_the_one_that_stays(api, importer, merged):
    assert importer.pages("/export", id_map=True, source="HubSpot") == "old_id,kept_id\r\n101,102\r\n103,102\r\n"
    assert importer.pages("/export", id_map=True, source="shop") == "old_id,kept_id\r\n"
    assert "hubspot, shop" in api.get("/export", id_map=True, source="hubspt", expect=422)["detail"]


def test_a_flat_export_has_the_imported_names_and_can_be_edited_in_a_spreadsheet(importer, stranger, merged):
    header, bo, ann = csv.reader(io.StringIO(importer.pages("/export", flat=True)))
    shown = dict(zip(header, ann, strict=True))
    assert [shown[name] for name in ("Record ID", "Record ID (merged)", "id", "Lifecycle Stage")] == [
        *("102", "101; 103", "7", "Customer")
    ]
    bo[header.index("Lifecycle Stage")] = "Lead"
    bo[header.index("Record ID")] = "104.0"
    saved = as_csv([row[::-1] for row in (header, ann, bo)], delimiter=";").encode("utf-8-sig")

    assert importer.run(saved) == counts(updated=1, unchanged=1)
    assert Importer(stranger).run(saved) == counts(created=2)
    assert stranger.get("/contacts/hubspot:104")["custom"] == {"Lifecycle Stage": "Lead"}
    assert stranger.get("/contacts/hubspot:103") == stranger.get("/contacts/shop:7")


def test_a_field_that_appears_during_a_flat_export_is_not_lost(api, stranger):
    api.contact(), api.contact()
    first = api.get("/export", flat=True, limit=1)
    api.contact(custom={"new": 1}, external_ids=[{"source": "crm", "id": "1"}])
    Importer(stranger).run(first["content"] + api.get("/export", flat=True, cursor=first["next_cursor"])["content"])
    assert stranger.get("/contacts/crm:1")["custom"] == {"new": 1}
    flat._kept.clear()  # As in another process.
    api.get("/export", flat=True, cursor=first["next_cursor"], expect=409)
