"""Columns that are known by the words of their names, or by their values."""

import json

import pytest

from tests.imports.support import SAMPLES, as_csv, counts, parse_cells, read, records

PEOPLE = [("Ida", "Ravn", "ida.ravn"), ("Per", "Holm", "pholm"), ("Ann", "Lee", "al"), ("Olu", "Bankole", "olu")]


def fields(header, row):
    """`row` makes the cells for a first name, a last name, an email and a digit."""
    rows = [row(first, last, f"{mailbox}@example.org", n) for n, (first, last, mailbox) in enumerate(PEOPLE)]
    layout, _ = read(as_csv([header.split(","), *rows]))
    return [column.field for column in layout.columns], [each.reason.partition(" may")[0] for each in layout.warnings]


def test_a_crms_nested_columns_give_the_name_the_emails_and_the_phone():
    assert records((SAMPLES / "twenty-people.csv").read_bytes()) == [
        {"id": "p1", "first_name": "Ida", "last_name": "Ravn", "job_title": "Buyer"}
        | {"emails": ["ida@example.org", "ida.r@example.net"], "phones": ["+36301234567"]}
    ]


@pytest.mark.parametrize(
    "pairs",
    [
        "user.profile.firstName=first_name|user.emails.0.value=emails|phones[0].number=phones|User name=custom",
        "What is your name?=full_name|Your e-mail (we send the ticket here)=emails|Phone (optional)=phones",
        "Buyer Name=custom|Buyer Email=custom|Attendee Name=full_name|Attendee Email=emails",
        "Name=full_name|Email=emails|Member Email=custom|Emails / Type=custom|Last Contact=custom|Phone Type=custom",
        "Owner / Name=custom|Company / Address City=custom|Address / City=city|Name / Last=last_name",
        "Guest Email(s)=custom|Invitee Name=full_name|Invitee Email=emails|Phone of invitee=phones",
        "Student Name=custom|Donor Name=full_name|Donor Email=emails",
        "姓=last_name|XING=custom|Телефон=phones",
    ],
)
def test_a_name_is_known_by_its_words(pairs):
    names, wanted = zip(*(pair.split("=") for pair in pairs.split("|")), strict=True)
    assert tuple(column.field for column in read(as_csv([names, ["x"] * len(names)]))[0].columns) == wanted


def test_names_emails_and_phones_are_known_by_their_values():
    def row(first, last, email, n):
        return ["New York", f"{first} {last}", email, f"(415) 555-267{n}", f"123-45-678{n}", f"2026-01-0{n}"]

    assert fields("A,B,C,D,E,F", row) == (["custom", "full_name", "emails", "phones", "custom", "custom"], [])
    assert fields("A,B,Contact", lambda *cells: cells[:3]) == (["first_name", "last_name", "emails"], [])


def test_a_column_of_someone_elses_or_of_one_value_is_not_taken_and_gets_a_warning():
    def row(first, last, email, n):
        return [first, email, "desk@example.org", f"+472212345{n}", f"+472212346{n}"]

    found, warnings = fields("Name,Parent Email,Via,Emergency,Fax", row)
    assert (found[1:], warnings) == (["custom"] * 4, ["'Parent Email' or 'Via'", "'Emergency'"])


def test_a_file_with_its_own_emails_gains_no_others_and_no_warning():
    assert fields("Name,Email,Via", lambda first, last, email, n: [first, email, f"x{email}"]) == (
        ["full_name", "emails", "custom"],
        [],
    )


def test_a_file_whose_names_went_to_custom_is_no_plain_success_until_the_user_says_so(importer, api):
    content = "Email,Kto\nq1@example.org,Xiu Okonjo\nq2@example.org,Olu Bankole\n"
    path = importer.upload(content)
    assert importer.finish(path)["counts"] == counts(created=2, warnings=1)
    [warning] = api.items(f"{path}/warnings")
    assert (warning["line"], warning["reason"][:20]) == (1, "'Kto' may hold names")
    assert importer.run(content, mapping={"Kto": "custom"}) == counts(unchanged=2)

    api.post(f"/contacts/{importer.contacts()[0]['id']}/erase")
    assert "Kto" not in json.dumps(api.items("/imports"))


def test_one_opt_out_far_down_a_column_of_any_name_counts():
    rows = [[f"a{n}@example.org", "Unsubscribed" if n == 701 else "Active", "Active"] for n in range(900)]
    rows[5][2] = "Opted out"
    found = records(as_csv([["Email", "State", "SMS"], *rows]))
    assert [each["emails"] for each in found if each.get("email_opt_out")] == [["a701@example.org"]]


@pytest.mark.parametrize(
    "cell",
    [
        '["a@example.org", "b@example.org"]',
        "['a@example.org', 'b@example.org']",
        "{a@example.org,b@example.org}",
        '[{"value": "b@example.org"}, {"email": "a@example.org", "primary": true}]',
        '{"primaryEmail": "a@example.org", "additionalEmails": ["b@example.org"]}',
    ],
)
@pytest.mark.parametrize("column", ["Emails", "Reach"])
def test_a_cell_may_hold_a_list_as_a_program_writes_it(column, cell):
    assert parse_cells({column: cell}) == ({"emails": ["a@example.org", "b@example.org"]}, [])


@pytest.mark.parametrize(
    ("cells", "record"),
    [
        ({"Birth Year": "1981", "Birth Month": "11", "Birth Day": "5"}, {"birth_date": "1981-11-05"}),
        ({"dob_dd": "5.0", "dob_mm": "Nov", "dob_yy": "81"}, {"birth_date": "1981-11-05"}),
        ({"Geburtstag": "05", "Geburtsmonat": "11", "Geburtsjahr": "0"}, {"birth_date": "--11-05"}),
        ({"Birthday": "5 Nov", "Year of birth": "1981"}, {"birth_date": "1981-11-05"}),
        (
            {"Birthday": "1981-11-05", "Birth Month": "11"},
            {"birth_date": "1981-11-05", "custom": {"Birth Month": "11"}},
        ),
        ({"Birth Year": "1981", "Birth Month": "", "Birth Day": ""}, {"custom": {"Birth Year": "1981"}}),
        ({"Country Code": "44", "Area Code": "020", "Number": "7946 0018"}, {"phones": ["+442079460018"]}),
        ({"Dial code": "+39", "Phone": "06 6988 1234", "Ext": "12"}, {"phones": ["+390669881234 ext. 12"]}),
        ({"Phone Country": "US", "Area Code": "415", "Phone": "415-555-2671"}, {"phones": ["+14155552671"]}),
        (
            {"Calling Code": "+1", "Phone": "+47 22123456"},
            {"phones": ["+4722123456"], "custom": {"Calling Code": "+1"}},
        ),
        (
            {"Mobile Country Code": "47", "Mobile": "91234567", "Phone Country Code": "46", "Phone": "08-123 456 78"},
            {"phones": ["+46812345678", "+4791234567"]},
        ),
        ({"Phones": '[{"number": "301234567", "callingCode": "+36"}]'}, {"phones": ["+36301234567"]}),
        ({"Country Code": "NO", "Phone": "22123456"}, {"address": {"country": "NO"}, "phones": ["+4722123456"]}),
    ],
)
def test_a_date_or_a_phone_may_be_split_over_columns(cells, record):
    assert parse_cells(cells) == (record, [])


def test_parts_that_make_no_date_are_kept_with_a_warning():
    record, [_] = parse_cells({"Birth Day": "31", "Birth Month": "2", "Birth Year": "1984"})
    assert record["custom"]["birth_date_as_typed"] == "1984-02-31"


STAFF = ["Mark Stone", "Susan Webb", "John Price", "Mary Fox"]


@pytest.mark.parametrize("column", ["Reports To", "Parents Email", "Landlord", "Correo del jefe"])
def test_someone_elses_emails_and_names_are_not_taken_under_any_name(column):
    def with_emails(first, last, email, n):
        return [f"{first} {last}", STAFF[n].replace(" ", ".") + "@example.com"]

    assert fields(f"Name,{column}", with_emails) == (["full_name", "custom"], [repr(column)])
    assert fields(f"Email,{column}", lambda *cells: [cells[2], STAFF[cells[3]]])[0] == ["emails", "custom"]


@pytest.mark.parametrize(
    ("column", "start"),
    [
        *(("NHS Number", "485 777 345"), ("Customer No", "012 345 67"), ("Mobile IMEI", "35209900176148")),
        *(("Telegram", "12345678"), ("Last call", "2024010"), ("Latitude", "+59.913868"), ("Telefax", "+49 30 123456")),
        *(("Télécopie", "01 42 68 53 0"), ("Telefon Assistent", "+49 30 123456")),
    ],
)
def test_a_number_that_is_not_the_persons_phone_is_not_taken(column, start):
    assert fields(f"Name,{column}", lambda *cells: [cells[0], f"{start}{cells[3]}"])[0] == ["full_name", "custom"]


def test_a_guests_phone_is_not_that_of_whoever_brings_them():
    record, _ = parse_cells({"Guest Name": "Bo Ray", "Guest Phone": "+4722123456"})
    assert "phones" not in record


@pytest.mark.parametrize(
    "header",
    [
        "Primäre E-Mail-Adresse,Sekundäre E-Mail-Adresse,Tel. dienstlich,Mobil-Tel.-Nr.,"
        "Geburtsjahr,Geburtsmonat,Geburtstag",
        "Adresse électronique principale,Adresse électronique secondaire,Tél. professionnel,Tél. personnel,"
        "Année de naissance,Mois,Jour",
    ],
)
def test_an_address_book_in_another_language_gives_every_email_and_phone(header):
    assert records(f"{header}\na@example.org,b@example.org,+4722123456,p:+4791234567,1981,11,5\n") == [
        {"emails": ["a@example.org", "b@example.org"], "phones": ["+4722123456", "+4791234567"]}
        | {"birth_date": "1981-11-05"}
    ]


def test_a_column_called_record_has_the_names_unless_it_has_numbers():
    assert records("Record,Domains,Team,Primary location > City\nAcme,acme.example,Ann Lee,Oslo\n") == [
        {"name": "Acme", "domains": ["acme.example"], "address": {"city": "Oslo"}, "custom": {"Team": "Ann Lee"}}
    ]
    assert records("Record,Email addresses\nXiu Okonjo,q@example.org\n")[0]["last_name"] == "Okonjo"
    assert records("Record,Email\n17,q@example.org\n")[0]["custom"] == {"Record": "17"}


def test_a_number_for_text_messages_is_a_phone_beside_the_others():
    record, _ = parse_cells({"LANDLINE_NUMBER": "+4722123456", "SMS": "+4791234567", "Principal Tel": "+4722123450"})
    assert record == {"phones": ["+4722123456", "+4791234567"], "custom": {"Principal Tel": "+4722123450"}}


def test_the_primary_email_comes_first_wherever_its_column_is():
    record, _ = parse_cells({"Sekundäre E-Mail-Adresse": "b@example.org", "Primäre E-Mail-Adresse": "a@example.org"})
    assert record["emails"] == ["a@example.org", "b@example.org"]
