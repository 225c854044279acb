"""An import does not bring an erased person back."""

import pytest

from onefold.vault import Vault
from tests.imports.support import Importer, counts
from tests.support.merges import merge, path_of

ANN = "Name,Email,City\nAnn Quill,ann@example.com,Oslo\n"


@pytest.fixture
def erase(api):
    return lambda contact: api.post(f"{path_of(contact)}/erase")


@pytest.fixture
def attempt(importer):
    """The counts of a run, which must be those of its preview."""

    def preview_and_run(content, **options):
        path = importer.upload(content, **options)
        previewed, done = importer.finish(path, "preview"), importer.finish(path)
        assert previewed["counts"] == done["counts"]
        return done["counts"]

    return preview_and_run


@pytest.mark.parametrize(
    "content",
    [
        "ID,Name\n1,Ann Quill\n2,Bo\n",
        "Name,Email\nAnn Quill,ann@example.com\nBo,bo@example.com\n",
        "Name,Phone\nAnn Quill,+4722987654\nBo,\n",
        "Name,Company\nAnn Quill,Acme\nBo,Acme\n",
    ],
)
@pytest.mark.parametrize("deleted_first", [False, True])
def test_the_old_file_brings_nobody_back(api, importer, attempt, erase, content, deleted_first):
    importer.run(content)
    ann, bo = importer.contacts()
    if deleted_first:
        api.delete(path_of(ann))
    erase(ann)

    assert attempt(content) == counts(rejected=1, unchanged=1)
    assert importer.contacts() == [bo]


def test_every_id_and_email_that_they_ever_had_is_known(api, importer, attempt, erase):
    ann = api.contact(emails=["first@example.com"], external_ids=[{"source": "crm", "id": "7"}])
    other = api.contact(emails=["absorbed@example.com"], external_ids=[{"source": "crm", "id": "8"}])
    api.patch(path_of(ann), {"emails": ["second@example.com"]})
    erase(merge(api, ann, other))

    rows = [f"{id},Ann," for id in (ann["id"], other["id"], 7, 8)]
    rows += [
        f"{id},Ann,new@example.com;{box}@Example.com" for id, box in [("", "FIRST"), (9, "second"), ("", "absorbed")]
    ]
    assert attempt("\n".join(["ID,Name,Email", *rows]), source="crm") == counts(rejected=7)
    assert attempt("ID,Name\n7,Bo\n", source="shop") == counts(created=1)


def test_an_absorbed_email_is_known_after_its_events_have_expired(api, sql, attempt, erase):
    survivor = merge(api, api.contact(), api.contact(emails=["ann@example.com"]))
    api.patch(path_of(survivor), {"emails": []})
    sql("DELETE FROM onefold.outbox; DELETE FROM onefold.events")
    erase(survivor)
    assert attempt(ANN) == counts(rejected=1)


@pytest.mark.parametrize("action", ["preview", "run"])
def test_the_rejected_row_keeps_its_line_and_the_reason_and_nothing_else(api, importer, erase, sql, action):
    erase(api.contact(emails=["quill@example.com"]))
    rows = "Name,Email,Born,Company\nZoë Quill,quill@example.com,Quillmas,Quill Ltd\n"
    rows += "Quill, Zoë,quill@example.com,,Quill, Ltd\nBo,,,\nCy,,,\nDi,,,\n"
    path = importer.upload(rows.encode("cp1252"))

    assert importer.finish(path, action)["counts"] == counts(rejected=2, created=3)

    assert [(each["line"], "erased" in each["reason"]) for each in api.items(f"{path}/rejects")] == [
        (2, True),
        (3, True),
    ]
    assert "erased" in importer.pages(f"{path}/rejects-file")
    for table in "imports", "import_problems", "organizations":
        assert sql(f"SELECT t::text FROM onefold.{table} t WHERE t::text ~* 'quill'") == []


def test_a_run_that_finds_only_erased_people_keeps_no_file(api, importer, erase, sql):
    erase(api.contact(emails=["ann@example.com"]))
    assert "erased" in importer.attempt(ANN)["failure"]
    assert sql("SELECT name FROM onefold.files") == []


def test_a_living_contact_who_shares_the_email_still_imports(api, importer, attempt, erase):
    family = "Name,Email,City\nAnn Quill,home@example.com,Oslo\nBo Quill,home@example.com,Oslo\n"
    importer.run(family)
    erase(importer.contacts()[0])

    assert attempt(family.replace("Oslo", "Rome")) == counts(rejected=1, updated=1)
    assert attempt("Email,Unsubscribed\nhome@example.com,yes\n") == counts(updated=1)
    assert attempt("Email,Birthday\nhome@example.com,1961-07-23\n") == counts(rejected=1)

    [bo] = importer.contacts()
    assert (bo["first_name"], bo["address"]["city"], bo["email_opt_out"], bo["birth_date"]) == (
        "Bo",
        "Rome",
        True,
        None,
    )


def test_their_row_does_not_fill_a_nameless_contact_with_the_same_email(api, attempt, erase):
    api.contact(emails=["ann@example.com"])
    erase(api.contact(first_name="Ann", emails=["ann@example.com"]))
    assert attempt(ANN) == counts(rejected=1)


@pytest.mark.parametrize("erased", [0, 1])
def test_of_a_father_and_son_with_one_email_only_the_erased_one_is_rejected(importer, attempt, erase, erased):
    rows = "Name,Suffix,Email\nAl Ray,Sr.,al@example.com\nAl Ray,Jr.,al@example.com\n"
    importer.run(rows)
    both = importer.contacts()
    erase(both.pop(erased))
    assert attempt(rows) == counts(rejected=1, unchanged=1)
    assert importer.contacts() == both


def test_once_they_are_created_on_purpose_their_rows_import_again(api, importer, attempt, erase):
    with_id = "ID,Name,Email\n1,Ann Quill,ann@example.com\n"
    importer.run(with_id)
    importer.run(ANN)
    erase(importer.contacts()[0])
    api.contact(first_name="Bo", emails=["ann@example.com"])
    assert attempt(ANN) == attempt(with_id) == counts(rejected=1)

    ann = api.contact(first_name="Ann", emails=["ann@example.com"])
    assert attempt(ANN) == counts(updated=1)

    erase(ann)
    assert attempt(ANN) == counts(rejected=1)
    api.contact(first_name="Ann", emails=["ann@example.com"])
    assert attempt(with_id) == counts(created=1)


def test_the_hashes_are_of_use_only_with_the_key_and_in_their_workspace(api, stranger, runtime, erase):
    erase(api.contact(emails=["ann@example.com"]))
    assert Importer(api).attempt(ANN)["counts"] == counts(rejected=1)
    assert Importer(stranger).run(ANN) == counts(created=1)
    assert Vault(lambda: "another").keyed_hash("text") != runtime.vault.keyed_hash("text")


def test_a_stranger_with_an_erased_contacts_row_number_is_asked_for_a_source(api, importer, attempt, erase):
    importer.run("ID,Name,Email\n1,Ann Quill,ann@example.com\n")
    erase(importer.contacts()[0])
    path = importer.upload("ID,Name,Email\n1,Bo Ray,bo@example.com\n2,Cy Ray,cy@example.com\n")

    assert importer.finish(path)["counts"] == counts(created=1, rejected=1)

    assert "--source" in api.items(f"{path}/rejects")[0]["reason"]
    assert attempt(importer.pages(f"{path}/rejects-file"), source="shop") == counts(created=1)
    for row in "1,Ann Quill,new@example.com", "1,Ann Ray,ann@example.com":
        assert "who was erased" in importer.attempt(f"ID,Name,Email\n{row}\n")["failure"]


def test_an_id_whose_name_is_no_longer_known_is_taken_for_the_erased_contacts(api, importer, sql, erase):
    importer.run(rows := "ID,Name\n1,Ann Quill\n")
    [ann] = importer.contacts()
    api.delete(path_of(ann))
    sql("DELETE FROM onefold.outbox; DELETE FROM onefold.events")
    erase(ann)
    assert "who was erased" in importer.attempt(rows)["failure"]


@pytest.mark.parametrize("typed", ["quill@example", "quill at example.com"])
def test_an_invalid_email_that_was_kept_as_typed_is_known(importer, attempt, erase, typed):
    importer.run(f"Name,Email,Job Title\nAnn Quill,{typed},Buyer\n")
    erase(importer.contacts()[0])
    assert attempt(f"Name,Email,Job Title\nAnn Quill,{typed},Boss\n") == counts(rejected=1)


def test_a_word_that_stood_for_a_missing_email_rejects_nobody_else(importer, attempt, erase):
    importer.run("Name,Email\nAnn Quill,refused\n")
    erase(importer.contacts()[0])
    assert attempt("Name,Email\nBo Ray,refused\n") == counts(created=1, warnings=1)
