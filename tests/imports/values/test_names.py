import pytest

from tests.imports.support import as_csv, read, records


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
