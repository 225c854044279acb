import pytest

from tests.imports.support import parse_cells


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
    record, warnings = parse_cells(cells, **options)
    assert (record["phones"], warnings) == (phones, [])


@pytest.mark.parametrize(("cells", "options"), [({}, {}), ({"Country": "Atlantis"}, {"country": "NO"})])
def test_a_national_number_of_no_known_country_stays_as_typed(cells, options):
    record, [warning] = parse_cells({"Phone": "22 12 34 56"} | cells, **options)
    assert record["phones"] == ["22 12 34 56"]
    assert "--country" in warning


@pytest.mark.parametrize("text", ["12", "555-2671", "030 1234 work", "06 12 34 56 78", "4,72212E+09", "+999 1234567"])
def test_an_invalid_phone_is_kept_as_typed(text):
    record, [_] = parse_cells({"Phone": text}, country="US")
    assert record == {"custom": {"phones_as_typed": text}}
