"""A file that was corrected, or is mapped anew, doubles nobody without saying so first."""

from importlib.resources import files

import pytest

from onefold.imports.rows import lookalikes
from tests.imports.support import counts
from tests.support.merges import path_of


@pytest.mark.parametrize(
    ("header", "before", "after", "field", "value"),
    [
        (
            "Name,Email",
            "Clara Diaz,clara@@example.com",
            "Clara Diaz,clara@example.com",
            "emails",
            ["clara@example.com"],
        ),
        ("Email", "clara@@example.com", "clara@example.com", "emails", ["clara@example.com"]),
        ("Name,City,Email", "Clara,Oslo,ask Bo", "Clara,Oslo,cd@example.com", "emails", ["cd@example.com"]),
        ("Name,City,Email", "Clara,Oslo,ask Bo", "Clara,Oslo,", "emails", []),
        ("Name,Phone", "Clara,+1415555267", "Clara,+14155552671", "phones", ["+14155552671"]),
        ("Name,Birthday", "Clara,1984-02-31", "Clara,1984-02-13", "birth_date", "1984-02-13"),
        ("ID,Name,Email", "1,Clara,clara@@example.com", "1,Clara,clara@example.com", "emails", ["clara@example.com"]),
    ],
)
def test_a_mended_cell_mends_its_record(run, importer, header, before, after, field, value):
    assert run(f"{header}\n{before}\n") == counts(created=1, warnings=1)
    assert run(f"{header}\n{after}\n") == counts(updated=1)
    assert run(f"{header}\n{after}\n") == counts(unchanged=1)
    assert [(each[field], each["custom"]) for each in importer.contacts()] == [(value, {})]


def test_mending_undoes_no_edit_and_tells_namesakes_apart(run, api, importer):
    rows = "Name,Email,Job Title\nAl Ray,al@@one.example,Cook\nAl Ray,ray@@two.example,Cook\n"
    run(rows)
    api.patch(f"/contacts/{importer.contacts()[1]['id']}", {"job_title": "Chef"})
    assert run(rows.replace("y@@", "y@")) == counts(updated=1, unchanged=1, warnings=1)
    assert [(each["emails"], each["job_title"]) for each in importer.contacts()] == [
        ([], "Cook"),
        (["ray@two.example"], "Chef"),
    ]


@pytest.mark.parametrize(
    ("rest", "cell", "field", "value"),
    [
        ("Email=", "c@example.com", "emails", ["c@example.com"]),
        ("Email=", "Cook", "job_title", "Cook"),
        ("Email=", "77", "id", [{"source": "import", "id": "77"}]),
        ("Email=c@example.com", "77", "id", [{"source": "import", "id": "77"}]),
    ],
)
def test_a_column_that_is_mapped_later_moves_from_custom_to_its_field(run, importer, rest, cell, field, value):
    name, _, given = rest.partition("=")
    rows = f"Name,{name},Xyz\nClara Diaz,{given},{cell}\n"
    run(rows, mapping={"Xyz": "custom"})
    assert run(rows, mapping={"Xyz": field}) == counts(updated=1)
    assert run(rows, mapping={"Xyz": field}) == counts(unchanged=1)
    [clara] = importer.contacts()
    assert (clara["external_ids" if field == "id" else field], clara["custom"]) == (value, {})


def test_identical_rows_each_find_their_own_record_under_a_new_header(run, importer):
    run("Name,Xyz\n" + "Ann,Cook\n" * 2)
    assert run("Name,Job Title\n" + "Ann,Cook\n" * 3) == counts(updated=2, created=1)
    assert [(each["job_title"], each["custom"]) for each in importer.contacts()] == [("Cook", {})] * 3


def test_a_new_mapping_does_not_bring_an_erased_person_back(run, api, importer):
    rows = "Name,Xyz\nAnn,Cook\nBo,Cook\n"
    run(rows)
    api.post(f"/contacts/{importer.contacts()[0]['id']}/erase")
    assert run(rows, mapping={"Xyz": "job_title"}) == counts(updated=1, rejected=1)


BEFORE = """Name,Email,Phone,City
Clara Diaz,clara@exmaple.com,,
Bo Rya,bo@example.com,,
Cy Vik,,+14155552671,Oslo
Di Lund,di@@example.com,,
John Smith,js@one.example,,
"""
AFTER = """Name,Email,Phone,City
Clara Diaz,clara@example.com,,
Bo Ray,bo@example.com,,
Cy Vik,,+14155552671,Bergen
Di Lund,lund@other.example,,
John Smith,captain@two.example,,
Eve Berg,,,
"""


def test_where_it_is_unsure_a_preview_says_how_many_seem_to_exist(importer, stranger, batch_size, monkeypatch):
    stranger.contact(first_name="Eve", last_name="Berg")
    assert importer.attempt(BEFORE)["seem_to_exist"]["count"] == 0
    ids, path = [each["id"] for each in importer.contacts()], importer.upload(AFTER)

    preview = importer.finish(path, "preview")

    examples = [{"line": line, "record_id": id} for line, id in enumerate(ids[:4], start=2)]
    assert preview["seem_to_exist"] == {"count": 4, "compared": 6, "examples": examples}
    monkeypatch.setattr(lookalikes, "ALWAYS_COMPARED", 2)
    assert importer.finish(path)["seem_to_exist"] == preview["seem_to_exist"]


def test_of_many_new_rows_that_resemble_nobody_only_a_sample_is_compared(importer, monkeypatch):
    monkeypatch.setattr(lookalikes, "ALWAYS_COMPARED", 2)
    importer.run(BEFORE)
    found = importer.attempt("Email\n" + "".join(f"new{n}@example.org\n" for n in range(42)))["seem_to_exist"]
    assert (found["count"], found["compared"]) == (0, 4)


def test_a_file_of_rejects_is_read_as_its_import_was(api, importer):
    rows = "Xyz,Abc,Birthday\n1,Ann Lee,25/12/1984\n3,Cy,01/02/1990\n2,Ray, Bo,03/09/1984\n"
    path = importer.upload(rows, mapping={"Xyz": "id", "Abc": "full_name"}, source="Old  CRM", sync=True)
    importer.finish(path)
    rejects = importer.pages(f"{path}/rejects-file")
    api.delete(path)

    assert "has been changed" in importer.attempt(rejects.upper())["failure"]
    assert importer.attempt(rejects)["counts"] == counts(rejected=1)
    assert importer.run(rejects.replace("Ray, Bo", "Bo Ray").replace("Ray,Bo", "Bo Ray")) == counts(created=1)

    ann, _, bo = importer.contacts()
    assert (bo["last_name"], bo["birth_date"], bo["custom"], ann["tags"]) == ("Ray", "1984-09-03", {}, [])
    assert bo["external_ids"] == [{"source": "Old  CRM", "id": "2"}]


@pytest.fixture
def upgrade(sql):
    """Leaves of the imported rows what the migration makes of release 0.1's."""
    migration = (files("onefold.db") / "migrations" / "0028_syncs.sql").read_text()
    statement = migration[migration.index("INSERT INTO onefold.mendable_rows") :].partition(";")[0]
    return lambda: (sql("DELETE FROM onefold.mendable_rows"), sql(statement))


READ_BETTER_TODAY = pytest.mark.parametrize(
    ("rows", "unread"),
    [
        ("Name,Reply to,Works at\nUma Berg,uma@example.org,Acme", ["Reply to", "Works at"]),
        ("Name,Birth Year,Birth Month,Birth Day\nUma Berg,1981,11,5", ["Birth Year", "Birth Month", "Birth Day"]),
        ("Attendee,Calling Code,Phone\nUma Berg,+36,301234567", ["Attendee", "Calling Code"]),
        ("Name,Company,email_disabled\nUma Berg,Acme,true\nUma Berg,Acme,true", ["email_disabled"]),
    ],
)


@READ_BETTER_TODAY
def test_a_row_that_release_0_1_read_less_well_goes_to_its_record(run, importer, upgrade, rows, unread):
    created = run(rows, mapping=dict.fromkeys(unread, "custom"))["created"]
    upgrade()
    assert run(rows) == counts(updated=created)
    assert run(rows) == counts(unchanged=created)
    assert [each["last_name"] for each in importer.contacts()] == ["Berg"] * created


def test_a_row_of_release_0_1_may_be_mended_or_be_a_card_but_takes_in_no_namesake(run, upgrade):
    run("Name,Email,Tags,Xyz\nCy Vik,cy@@example.com,,\nDi Lund,,My Contacts,\nAl Ray,,,Cook\n")
    upgrade()
    assert run("Name,Email\nCy Vik,cy@example.com\n") == counts(updated=1)
    assert run("BEGIN:VCARD\nN:Lund;Di\nCATEGORIES:My Contacts\nEND:VCARD\n") == counts(unchanged=1)
    assert run("Name,Job Title,Email\nAl Ray,Cook,al@example.com\nAl Ray,Pilot,\nAl Ray,,\n") == counts(created=3)


@READ_BETTER_TODAY
@pytest.mark.parametrize("deleted_before_the_upgrade", [False, True])
def test_a_row_of_release_0_1_does_not_bring_back_an_erased_person(
    api, run, importer, upgrade, rows, unread, deleted_before_the_upgrade
):
    created = run(rows, mapping=dict.fromkeys(unread, "custom"))["created"]
    contacts = importer.contacts()
    for contact in contacts if deleted_before_the_upgrade else ():
        api.delete(path_of(contact))
    upgrade()
    for contact in contacts:
        api.post(f"{path_of(contact)}/erase")
    assert run(rows) == counts(rejected=created)


def test_namesakes_and_colleagues_of_an_erased_person_of_release_0_1_are_imported(api, run, importer, upgrade):
    header = "Name,City,Birthday,Phone,Email,Job Title\n"
    theirs = "Uma Berg,Oslo,5 Nov 1981,+47 22 98 76 54,,Cook\n"
    run(header + theirs, mapping={"Job Title": "custom", "Phone": "phones"})
    upgrade()
    api.post(f"{path_of(importer.contacts()[0])}/erase")
    others = [
        theirs.replace("Oslo", "Bergen"),
        theirs.replace("1981", "2009"),
        theirs.replace("Uma", "Per"),
        theirs.replace("76 54", "11 22"),
        theirs.replace(",,", ",uma@example.org,"),
    ]
    assert run(header + theirs.replace("+47 22 98 76 54", "+4722987654") + "".join(others)) == counts(
        created=5, rejected=1
    )
