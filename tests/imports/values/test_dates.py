import pytest

from onefold.imports.options import Unreadable
from tests.imports.support import parse_cells, records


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
        "9 maart 1984",
        "9. marts 1984",
        "9 de março de 1984",
        "9 de marzo de 1984",
    ],
)
def test_a_date_is_read_in_any_clear_spelling(text):
    assert parse_cells({"Birthday": text}) == ({"birth_date": "1984-03-09"}, [])


@pytest.mark.parametrize("text", ["1er mai 1984", "1º de maio de 1984"])
def test_the_first_of_a_month_may_be_an_ordinal(text):
    assert parse_cells({"Birthday": text}) == ({"birth_date": "1984-05-01"}, [])


@pytest.mark.parametrize("text", ["--02-29", "29 Feb", "29/02", "02/29", "0000-02-29"])
def test_a_birthday_may_lack_its_year(text):
    assert parse_cells({"Birthday": text}) == ({"birth_date": "--02-29"}, [])


@pytest.mark.parametrize(
    "text", ["1984-02-30", "1984-13-01", "March 1984", "1984", "99999", "soon", "13/13/1984", "May", f"May {'9' * 30}m"]
)
def test_an_invalid_date_is_kept_as_typed_with_a_warning(text):
    record, [warning] = parse_cells({"Birthday": text})
    assert record == {"custom": {"birth_date_as_typed": text}}
    assert warning.startswith(f"Birthday: {text!r} is not a date")


@pytest.mark.parametrize("text", ["30750", "30750.0", "30750,5", "30,750"])
def test_a_spreadsheets_serial_number_is_a_date(text):
    assert parse_cells({"Birthday": text}) == ({"birth_date": "1984-03-09"}, [])


def test_five_digits_among_dates_of_six_have_lost_a_zero_and_are_no_serial_number():
    assert records("Name,Born\nAnn,30984\nBo,251284\n")[0]["custom"] == {"birth_date_as_typed": "30984"}


@pytest.mark.parametrize("text", ["0/0/00", "1/1/4501", "0000-00-00", "n/a"])
def test_a_systems_way_to_write_no_date_is_a_blank(text):
    assert parse_cells({"Birthday": text}) == ({}, [])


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
