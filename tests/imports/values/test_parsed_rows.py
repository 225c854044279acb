"""What single cells become."""

import gc
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.imports.rows import checksums
from onefold.records.kinds import CONTACT
from tests.imports.support import as_csv, parse_cells, read, records


def test_cells_are_text():
    assert records('ID,First Name,Last Name,Zip,Country,Code\n007,NA,Null,01234,NA,"=""0012"""\n') == [
        {
            "id": "007",
            "first_name": "NA",
            "last_name": "Null",
            "address": {"postal_code": "01234", "country": "NA"},
            "custom": {"Code": "0012"},
        }
    ]


@pytest.mark.parametrize(
    "text",
    [
        "A@example.com;b@example.com",
        "a@example.com,b@example.com",
        '"Lee, Ann" <a@example.com>, Bo <b@example.com>',
        "mailto:a@example.com b@example.com",
    ],
)
def test_a_cell_may_hold_several_emails(text):
    assert parse_cells({"Email": text}) == ({"emails": ["a@example.com", "b@example.com"]}, [])


@pytest.mark.parametrize("text", ["ann,lee@example.com", "ann lee@example.com", "ann@example", "ann.example.com"])
def test_no_part_of_a_mistyped_email_is_taken_for_an_address(text):
    record, [_] = parse_cells({"Email": text})
    assert record == {"custom": {"emails_as_typed": text}}


def test_the_apostrophe_that_keeps_a_number_as_text_is_no_part_of_it():
    assert parse_cells({"ID": "'6940123456789", "Zip": "'01234", "Phone": "'4155552671"}, country="US") == (
        {"id": "6940123456789", "address": {"postal_code": "01234"}, "phones": ["+14155552671"]},
        [],
    )


@pytest.mark.parametrize("text", ["'", "' 0150"])
def test_an_apostrophe_leaves_nothing_that_validation_would_trim(text):
    [parsed] = read(as_csv([["ID", "Name", "Zip", "City"], ["' 12", "Ann", text, "Oslo"]]))[1]
    assert (parsed.id, parsed.validated(CONTACT)) == ("12", CONTACT.validate(parsed.fields))


@pytest.mark.parametrize("text", ["-", "N/A", "(No value)"])
def test_a_mark_for_no_company_is_no_organization(text):
    assert parse_cells({"Company": text})[0] == {"custom": {"Company": text}}


def test_a_title_that_is_an_honorific_is_no_job():
    assert parse_cells({"Title": "Mrs"})[0] == {"custom": {"Title": "Mrs"}}


def test_one_address_is_taken_whole_and_the_other_kept():
    cells = {
        "Home Street": "1 Elm Rd",
        "Home Postal Code": "0150",
        "Business Street 2": "Floor 2",
        "Business Street": "2 Quay",
        "Business City": "Oslo",
    }
    assert parse_cells(cells)[0] == {
        "address": {"street": "2 Quay, Floor 2", "city": "Oslo"},
        "custom": {"Home Street": "1 Elm Rd", "Home Postal Code": "0150"},
    }


@pytest.mark.parametrize("id", ["9.02E+07", "1,23457E+15", "#N/A"])
def test_an_id_that_a_spreadsheet_damaged_is_rejected(id):
    assert "damaged by a spreadsheet" in records(as_csv([["ID", "Name"], [id, "Ann"]]))[0]


def test_an_id_is_the_same_after_a_number_column():
    assert [row["id"] for row in records('ID,Name\n1200.0,Ann\n"1,200",Ann\n')] == ["1200", "1200"]


HEADER = ["ID", "Name", "Email", "Phone", "Job Title", "Birthday", "Street", "Country", "Tags", "Unsubscribed", "Note"]
PIECES = [
    "a",
    "É",
    " ",
    "\xa0",
    "\x85",
    "\x1f",
    "\0",
    "\n",
    ";",
    '"',
    "'",
    '="',
    "[",
    '["a"]',
    "A@example.com",
    "+47 22123456",
    "1984-03-09",
]


@settings(max_examples=400)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), min_size=11, max_size=11))
def test_a_row_that_skips_validation_is_what_validation_would_give(cells):
    for parsed in read("\ufeff" + as_csv([HEADER, cells, ["1", "Ann"]]))[1]:
        assert parsed.validated(CONTACT) == CONTACT.validate(parsed.fields | {"custom": parsed.custom})


@pytest.mark.parametrize("column", ["Birthday", "Status", "Opt out", "Country", "Company"])
def test_long_cells_are_not_kept_in_memory(column):
    def prepare(count):
        rows = [["Ann", "22123456", f"{number} {'x' * 20_000}"] for number in range(count)]
        for parsed in read(as_csv([["Name", "Phone", column], *rows]))[1]:
            checksums.of_row(parsed, "")

    prepare(1)
    tracemalloc.start()
    prepare(50)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 500_000
