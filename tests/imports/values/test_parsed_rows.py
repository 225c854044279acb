"""What single cells become."""

import gc
import random
import tracemalloc

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.imports.options import Unreadable
from onefold.imports.rows import checksums
from onefold.imports.values.phones import _parsed_number, _plain_number
from onefold.records.kinds import CONTACT
from tests.imports.support import as_csv, read, records


def one(cells, **options):
    """The record, less the surname that makes it someone, and the warnings."""
    [parsed] = read(as_csv([["Last Name", *cells], ["Lee", *cells.values()]]), **options)[1]
    return {key: value for key, value in parsed.sample().items() if key not in ("line", "last_name")}, parsed.warnings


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
        "1984-03-09",
        "1984/3/9",
        "19840309",
        "1984-03-09T23:30:00-08:00",
        "9 Mar 1984",
        "March 9th, 1984",
        "09-MAR-84",
        "1984-03-09 00:00",
        "9. März 1984",
        "09. Mrz 84",
        "9 mars 1984",
        "9 de marzo de 1984",
    ],
)
def test_a_date_is_read_in_any_clear_spelling(text):
    assert one({"Birthday": text}) == ({"birth_date": "1984-03-09"}, [])


@pytest.mark.parametrize("text", ["1er mai 1984", "1º de maio de 1984"])
def test_the_first_of_a_month_may_be_an_ordinal(text):
    assert one({"Birthday": text}) == ({"birth_date": "1984-05-01"}, [])


@pytest.mark.parametrize("text", ["--02-29", "29 Feb", "29/02", "02/29", "0000-02-29"])
def test_a_birthday_may_lack_its_year(text):
    assert one({"Birthday": text}) == ({"birth_date": "--02-29"}, [])


@pytest.mark.parametrize(
    "text", ["1984-02-30", "1984-13-01", "March 1984", "1984", "30750", "soon", "13/13/1984", "May", f"May {'9' * 30}m"]
)
def test_an_invalid_date_is_kept_as_typed_with_a_warning(text):
    record, [warning] = one({"Birthday": text})
    assert record == {"custom": {"birth_date_as_typed": text}}
    assert warning.startswith(f"Birthday: {text!r} is not a date")


@pytest.mark.parametrize("text", ["0/0/00", "1/1/4501", "0000-00-00", "n/a"])
def test_a_systems_way_to_write_no_date_is_a_blank(text):
    assert one({"Birthday": text}) == ({}, [])


def test_day_or_month_first_is_learned_from_the_whole_column_or_asked_for():
    def dates(*others, **options):
        return [
            row["birth_date"]
            for row in records("Name,Born\nAnn,03/09/84\n" + "".join(f"Bo,{each}\n" for each in others), **options)
        ]

    assert dates("25/12/1990") == ["1984-09-03", "1990-12-25"]
    assert dates("12/25/1990") == ["1984-03-09", "1990-12-25"]
    assert dates(date_order="day-first") == ["1984-09-03"]
    for others in (), ("25/12/1990", "12/25/1990"):
        with pytest.raises(Unreadable, match=r"'Born', 03/09/84 \(line 2\).*--date-order"):
            dates(*others)


@pytest.mark.parametrize(
    ("cells", "options", "phones"),
    [
        ({"Phone": "22 12 34 56", "Country": "Norge"}, {"country": "US"}, ["+4722123456"]),
        ({"Phone": "020 7946 0018", "Country": "UK"}, {}, ["+442079460018"]),
        ({"Phone": "(415) 555-2671 x12"}, {"country": "United States"}, ["+14155552671 ext. 12"]),
        ({"Phone": "+44 (0)20 7946 0018, ext. 7"}, {}, ["+442079460018 ext. 7"]),
        (
            {
                "Work Phone": "020 7946 0018",
                "Home Phone 2": "01 42 68 53 00",
                "Work Country": "UK",
                "Home Country": "FR",
            },
            {},
            ["+442079460018", "+33142685300"],
        ),
        ({"Phone": "0047 22123456"}, {}, ["+4722123456"]),
        ({"Phone": "'+39 06 6982 1234 ::: +47 22123456"}, {}, ["+390669821234", "+4722123456"]),
        ({"Phone": "4155552671.0"}, {"country": "US"}, ["+14155552671"]),
    ],
)
def test_phones_become_e164_by_the_rows_country_or_else_the_default(cells, options, phones):
    record, warnings = one(cells, **options)
    assert (record["phones"], warnings) == (phones, [])


@pytest.mark.parametrize(("cells", "options"), [({}, {}), ({"Country": "Atlantis"}, {"country": "NO"})])
def test_a_national_number_of_no_known_country_stays_as_typed(cells, options):
    record, [warning] = one({"Phone": "22 12 34 56"} | cells, **options)
    assert record["phones"] == ["22 12 34 56"]
    assert "--country" in warning


@pytest.mark.parametrize("text", ["12", "555-2671", "030 1234 work", "06 12 34 56 78", "4,72212E+09", "+999 1234567"])
def test_an_invalid_phone_is_kept_as_typed(text):
    record, [_] = one({"Phone": text}, country="US")
    assert record == {"custom": {"phones_as_typed": text}}


def test_the_shortcut_for_plain_numbers_agrees_with_the_parser():
    choose, taken = random.Random(1), 0
    for country in sorted(phonenumbers.SUPPORTED_REGIONS):
        example = phonenumbers.example_number(country)
        code, trunk = example.country_code, phonenumbers.ndd_prefix_for_region(country, True) or "0"
        for start in ["", "0", "00", "1", "+0", trunk, trunk * 2, f"{code}", f"+{code}", f"+{code} ({trunk})"] * 8:
            digits = list(phonenumbers.national_significant_number(example))
            digits[choose.randrange(len(digits))] = choose.choice(["", *"0123456789", "00", "55"])
            text = start + "".join(digits)
            if number := _plain_number(text, country):
                assert number == _parsed_number(text, country), (text, country)
                taken += 1
    assert taken > 5000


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
    assert one({"Email": text}) == ({"emails": ["a@example.com", "b@example.com"]}, [])


@pytest.mark.parametrize("text", ["ann,lee@example.com", "ann lee@example.com", "ann@example", "ann.example.com"])
def test_no_part_of_a_mistyped_email_is_taken_for_an_address(text):
    record, [_] = one({"Email": text})
    assert record == {"custom": {"emails_as_typed": text}}


@pytest.mark.parametrize(
    ("column", "out", "not_out"),
    [
        (
            "Email Opt Out",
            ["TRUE", "Yes.", "1", "x", "2026-04-02", "unsubscribed", "maybe"],
            ["FALSE", "no", "0", "0E+00", "NaN", "", "n/a", "0/0/00"],
        ),
        ("Accepts Marketing", ["no", "false", "Unsubscribed"], ["yes", "", "2026-04-02"]),
        ("Status", ["Unsubscribed", "cleaned", "opted-out"], ["subscribed", "New", "Do not call", "no", "1"]),
        ("Subscription status", ["Reported as spam", "NOT_SUBSCRIBED", "Désabonné"], ["Subscribed"]),
        ("Send Marketing Materials", ["Do Not Send"], ["Send"]),
        ("Newsletter_Opt_Out__c", ["true"], ["false"]),
        ("Opted out of email: Campaign news", ["true"], [""]),
        ("Do not email or call", ["yes"], ["no"]),
        ("donotbulkemail", ["True"], ["False"]),
        ("Unsubscribed Time", ["2026-04-02 10:00:00"], [""]),
        ("CLEAN_TIME", ["2026-04-02 10:00:00"], [""]),
        ("Do not disturb", ["true"], ["false"]),
        ("Newsletter opt-in", ["no"], ["yes", ""]),
        ("Newsletter", ["no"], ["yes", "Weekly"]),
        ("Mailing list status", ["Unsubscribed"], ["Active"]),
        ("Marketing contact status", [], ["Non-marketing contact"]),
        ("Unsubscribe URL", [], ["https://example.com/leave"]),
        ("HasOptedOutOfFax", [], ["true"]),
        ("SMS Marketing Consent", [], ["no"]),
    ],
)
def test_an_opt_out_is_known_however_it_is_said(column, out, not_out):
    assert [text for text in out + not_out if one({column: text})[0].get("email_opt_out")] == out


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("José  Núñez Prat", "José", "Núñez Prat"),
        ("Lee, Ann", "Ann", "Lee"),
        ("Dr. Ann Lee", "Ann", "Lee"),
        ("Al Lee, Jr.", "Al", "Lee, Jr."),
    ],
)
def test_a_whole_name_is_split(name, first, last):
    [record] = records(as_csv([["Name"], [name]]))
    assert (record["first_name"], record["last_name"]) == (first, last)


def test_a_company_before_a_name_is_no_surname():
    rows = [
        ["Complete Name", "Related Company", "Company"],
        ["Acme, Inc., Ann Lee", "Acme, Inc.", "Ours"],
        ["Ford, Henry", "Ford", "Ours"],
        ["Bo Li", "", "Ours"],
    ]
    parsed_rows = read(as_csv(rows))[1]
    assert [(parsed.fields, [link.name for link in parsed.links]) for parsed in parsed_rows] == [
        ({"first_name": "Ann", "last_name": "Lee"}, ["Acme, Inc."]),
        ({"first_name": "Henry", "last_name": "Ford"}, ["Ford"]),
        ({"first_name": "Bo", "last_name": "Li"}, []),
    ]


def test_a_surname_stays_in_a_plain_name_column_though_the_company_bears_it():
    [record] = records('Name,Company\n"Lee, Mary Ann",Lee')
    assert (record["first_name"], record["last_name"]) == ("Mary Ann", "Lee")


@pytest.mark.parametrize("rows", ["Name,Surname\nAnn,Lee", "Name,Surname\nAnn Lee,Lee", "Name,First Name\nAnn Lee,Ann"])
def test_a_name_beside_one_of_its_parts_gives_the_other(rows):
    assert records(rows) == [{"first_name": "Ann", "last_name": "Lee"}]


def test_what_the_flag_cannot_say_of_consent_is_kept():
    kept = {"Newsletter opt-in": "yes", "Opted out of email: Offers": "true"}
    assert one(kept | {"Email Opt Out": "false"})[0] == {"email_opt_out": True, "custom": kept}


def test_an_opt_out_may_be_inside_an_object():
    [record] = records('{"email": "a@example.com", "email_marketing_consent": {"state": "unsubscribed"}}')
    assert record["email_opt_out"] is True


def test_the_apostrophe_that_keeps_a_number_as_text_is_no_part_of_it():
    assert one({"ID": "'6940123456789", "Zip": "'01234", "Phone": "'4155552671"}, country="US") == (
        {"id": "6940123456789", "address": {"postal_code": "01234"}, "phones": ["+14155552671"]},
        [],
    )


@pytest.mark.parametrize("text", ["'", "' 0150"])
def test_an_apostrophe_leaves_nothing_that_validation_would_trim(text):
    [parsed] = read(as_csv([["ID", "Name", "Zip", "City"], ["' 12", "Ann", text, "Oslo"]]))[1]
    assert (parsed.id, parsed.validated(CONTACT)) == ("12", CONTACT.validate(parsed.fields))


@pytest.mark.parametrize("text", ["-", "N/A", "(No value)"])
def test_a_mark_for_no_company_is_no_organization(text):
    assert one({"Company": text})[0] == {"custom": {"Company": text}}


def test_a_title_that_is_an_honorific_is_no_job():
    assert one({"Title": "Mrs"})[0] == {"custom": {"Title": "Mrs"}}


def test_one_address_is_taken_whole_and_the_other_kept():
    cells = {
        "Home Street": "1 Elm Rd",
        "Home Postal Code": "0150",
        "Business Street 2": "Floor 2",
        "Business Street": "2 Quay",
        "Business City": "Oslo",
    }
    assert one(cells)[0] == {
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
