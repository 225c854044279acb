"""Files of each format, broken and whole. None of this needs the database."""

import gzip
import io
import json
import zipfile
from datetime import date

import pytest

from onefold.imports.options import Unreadable
from tests.imports.support import as_workbook, read, records

ANN = {"first_name": "Ann", "emails": ["ann@example.com"]}


def zipped(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, "<a/>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is a picture"),
        (b"\xff\xd8\xff\xe0\x00\x10JFIF", "is a picture"),
        (b"%PDF-1.7", "is a PDF"),
        (gzip.compress(b"Name\nAnn"), "compressed archive"),
        (zipped("contacts.xml"), "zip archive, not an xlsx"),
        (as_workbook([["Name"], ["Ann"]])[:-200], "damaged or incomplete"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old (.xls)"),
        (b"<!DOCTYPE html><p>Sign in", "web page"),
        (bytes(range(255, -1, -1)) * 9, "not valid UTF-8"),
        (b"\xef\xbb\xbf \r\n\r\n", "is empty"),
        (",,\n,,\n", "is empty"),
        ("\x1a\n12\n", "No column names a contact"),
        (as_workbook([]), "is empty"),
        ("Name,Email\n", "header and no rows"),
        ('[{"name": "Ann"}]', "Save it as JSON Lines"),
        ("Nr,Kanal\n1,Post\n2,Email\n3,Post\n", "the file has 'Nr', 'Kanal'"),
        ('Name,Notes\nAnn,"never closed\nBob,"fine"\n', "quote on line 2"),
        ('Name,Notes\nAnn,fine\nBob,"cut sh', "quote on line 3"),
        ("Name," + "x," * 2000 + "\nAnn", "limit of 2,000 columns"),
    ],
)
def test_a_file_that_is_no_table_of_contacts_gets_one_line_naming_the_cause(content, cause):
    with pytest.raises(Unreadable) as refusal:
        read(content)
    assert cause in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_row_with_an_unquoted_separator_is_rejected_and_not_shifted():
    rows = records("Name,Company,Notes\nAnn,Acme,\nBob,Reed, Kelpie,\nCy,Reed, Kelpie,Hi\nDi,Acme,\nEd,Acme\n")
    assert [isinstance(row, str) and "4 cells" in row for row in rows] == [False, True, True, False, False]


def test_a_separator_after_every_row_but_the_header_is_no_cell():
    assert records("First Name,Email\nAnn,ann@example.com,\n") == [ANN]


def test_quotes_inside_a_line_trouble_no_other_line():
    rows = records('First Name,Notes\n"Bob" Lee,6" tall\nAnn,x\n')
    assert rows == [
        {"first_name": "Bob Lee", "custom": {"Notes": '6" tall'}},
        {"first_name": "Ann", "custom": {"Notes": "x"}},
    ]


def test_a_line_number_counts_the_lines_inside_cells():
    assert [draft.row.line for draft in read('Title\n\nName,Email\n"Ann\nLee",\n\nBob,\n')[1]] == [4, 7]


@pytest.mark.parametrize(
    "last", ["Cher,,", "Cher", "\nCher,,", "Total Energies,,", f"Total,{10**40},Oslo", "\n,cher@example.com,"]
)
def test_a_last_row_of_one_cell_is_no_footer(last):
    assert read(f"Name,Email,City\nAnn,,Oslo\n{last}\n")[0].rows == 2


@pytest.mark.parametrize(
    "footer", ["Total,1,", "1 record,,", "\nVertraulich", "\nMy report,,\nCopyright 2026,,\nAcme,,", "Name,Email,City"]
)
def test_a_footer_is_left_out_and_reported(footer):
    layout, _ = read(f"Name,Email,City\nAnn,,Oslo\n{footer}\n")
    assert layout.rows == 1
    assert len(layout.skipped) == len(footer.strip().split("\n"))


def test_a_workbook_gives_each_cell_as_its_sheet_shows_it():
    def formats(sheet):
        sheet["D2"].number_format = "00000"
        sheet["E2"].number_format = '"+"0'

    rows = [
        ["ID", "Name", "Birthday", "Zip", "Phone", "Unsubscribed", "Score"],
        [123456789012345, "Ann", date(1984, 3, 9), 1234, 4722123456, True, 1.5],
        [12345678901234567890, "Bob"],
    ]
    ann, bob = records(as_workbook(rows, edit=formats))
    assert ann == {
        "id": "123456789012345",
        "first_name": "Ann",
        "birth_date": "1984-03-09",
        "address": {"postal_code": "01234"},
        "phones": ["+4722123456"],
        "email_opt_out": True,
        "custom": {"Score": "1.5"},
    }
    assert "damaged by a spreadsheet" in bob


def test_a_formula_that_was_never_calculated_is_not_taken_for_a_blank():
    [ann] = records(as_workbook([["Name", "Email"], ["Ann", '=A2&"@example.com"']]))
    assert ann["custom"] == {"emails_as_typed": '=A2&"@example.com"'}


def test_a_workbook_with_two_tables_asks_which():
    workbook = as_workbook([["Name", "Email"], ["Bob"]], [["First Name", "Email"], ["Ann", "ann@example.com"]])
    with pytest.raises(Unreadable, match=r"'Sheet 1', 'Sheet 2'.*--sheet"):
        read(workbook)
    assert records(workbook, sheet="sheet 2") == [ANN]


def test_vcards_of_each_version_are_read_and_a_broken_one_costs_only_itself():
    cards = (
        "BEGIN:VCARD\r\nVERSION:2.1\r\nN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:N=C3=BA=C3=B1ez;Jos=\r\n=C3=A9\r\n"
        "TEL;CELL:+47 22 12 34 56\r\nTEL;WORK;FAX:+47 22 12 34 57\r\n"
        "PHOTO;ENCODING=BASE64;JPEG:/9j/\r\n\r\nEND:VCARD\r\n"
        "BEGIN:VCARD\nVERSION:3.0\nFN:Broken\n"
        "begin:vcard\nVERSION:3.0\nN:Lee;Ann;;;\nFN:Ann Lee\nORG:Kelpie\\, Reed;Sales\nTITLE:Head of\n  Sales\n"
        "item1.EMAIL:b@example.com\nEMAIL;TYPE=pref:A@example.com\nADR;TYPE=WORK:;Floor 2;1 Main St;Oslo;;0150;Norway\n"
        "BDAY:1604-03-09\nCATEGORIES:VIP,Buyer\nNOTE:One\\nTwo\nend:vcard \n\n"
        "BEGIN:VCARD\nVERSION:4.0\nUID:urn:uuid:1\nFN:Cy Ray\n"
        "TEL;VALUE=uri:tel:+1-415-555-2671;ext=12\nBDAY:--1102\nEND:VCARD"
    )
    jose, broken, ann, cy = records(cards)
    assert jose == {
        "first_name": "José",
        "last_name": "Núñez",
        "phones": ["+4722123456"],
        "custom": {"Fax": "+47 22 12 34 57"},
    }
    assert broken == {"first_name": "Broken"}
    assert ann == {
        "first_name": "Ann",
        "last_name": "Lee",
        "job_title": "Head of Sales",
        "birth_date": "--03-09",
        "emails": ["a@example.com", "b@example.com"],
        "tags": ["VIP", "Buyer"],
        "address": {"street": "1 Main St, Floor 2", "city": "Oslo", "postal_code": "0150", "country": "Norway"},
        "organization": "Kelpie, Reed",
        "custom": {"Department": "Sales", "Notes": "One\nTwo"},
    }
    assert cy == {
        "id": "urn:uuid:1",
        "first_name": "Cy",
        "last_name": "Ray",
        "birth_date": "--11-02",
        "phones": ["+14155552671 ext. 12"],
    }


def test_json_lines_may_come_with_a_fence_a_comment_or_commas():
    assert records('```json\n// People\n{"first_name": "Ann", "email": "ann@example.com"},\n```') == [ANN]


def test_a_sentence_in_the_column_of_ids_makes_no_contact():
    assert records("ID,Name,Note\n1,,a\nDo not distribute,,a\n2,Bo,\n")[1] == "The row has no name, email or phone."


def test_json_lines_keep_their_types_and_a_broken_line_costs_only_itself():
    lines = [
        json.dumps(
            {"id": 2**63 + 1, "properties": {"firstname": "Ann", "email": "ann@example.com"}, "plan": {"seats": 0}}
        ),
        '{"name": "Bo',
        "[1]",
        '{"name": "Bo", "score": 1e999}',
        json.dumps(
            {"Name": "Cy\0", "emails": [{"value": "cy@example.com"}], "address": {"city": "Oslo"}, "tags": ["a,b"]}
        ),
    ]
    ann, cut, listed, infinite, cy = records("\n".join(lines))
    assert ann == ANN | {"id": str(2**63 + 1), "custom": {"plan": {"seats": 0}}}
    assert ("not JSON" in cut, "not a JSON object" in listed, "score" in infinite) == (True, True, True)
    assert cy == {"first_name": "Cy", "emails": ["cy@example.com"], "address": {"city": "Oslo"}, "tags": ["a,b"]}
