import json

import pytest

from onefold.console.routing import url
from onefold.imports.models import PART_BYTES
from tests.console.sample_workspace import work
from tests.console.support import Console


@pytest.fixture
def upload(console):
    """Uploads as the page's script does, and returns the finished preview's page."""

    def upload(content):
        steps = json.loads(console.post(url("create_import"), filename="people.csv", size=len(content)).html)
        for index, address in enumerate(steps["parts"]):
            part = content[index * steps["partSize"] :][: steps["partSize"]]
            assert console.request("POST", address, part, {"X-Form-Token": console.token}).status == 200
        return after_work(console, console.post(steps["then"]))

    return upload


def after_work(console, page):
    work(console.runtime)
    return console.get(page.address)


def test_a_file_larger_than_a_request_goes_up_in_parts(upload):
    row = b"Ann," + b"x" * 100_000 + b"\n"
    assert "To create 50 " in upload(b"First name,Bio\n" + row * 50).text
    assert len(row) * 50 > PART_BYTES


def test_a_file_that_is_not_unicode_shows_its_names_as_they_were_read(console, upload):
    preview = upload("First Name,Last Name\nИван,Петров\n".encode("cp1251"))
    summary = after_work(console, console.submit(preview, f"{preview.address}/run"))
    for page in preview, summary:
        assert "Read as Windows-1251 Иван Петров" in page.text


def test_a_file_that_cannot_be_read_says_which_field_to_set(api, console, upload):
    page = upload(b"Who,Birthday\nXiu Okonjo,03/09/1984\n")
    assert "under Columns" in page.text
    page = after_work(console, console.submit(page, f"{page.address}/preview", **{"column.0": "full_name"}))
    assert "“Date order” day-first" in page.text
    page = after_work(console, console.submit(page, f"{page.address}/preview", date_order="day-first"))
    assert not api.items("/contacts")
    after_work(console, console.submit(page, f"{page.address}/run"))
    assert [(each["last_name"], each["birth_date"]) for each in api.items("/contacts")] == [("Okonjo", "1984-09-03")]


def test_the_lines_that_are_left_out_are_shown_and_the_header_can_be_chosen(console, upload):
    page = upload(b"Ann Lee,ann@example.org\nName,Email\nBo Ray,bo@example.org\n")
    assert "1 line left out" in page.text
    assert "line 1: Ann Lee ann@example.org" in page.text
    assert "with “Header line”" in page.text
    page = after_work(console, console.submit(page, f"{page.address}/preview", header_line="0"))
    assert "To create 3 " in page.text
    assert "left out" not in page.text


@pytest.mark.parametrize("action", ["run", "preview"])
def test_a_mapping_that_another_tab_saved_is_neither_run_nor_overwritten_unseen(api, console, upload, action):
    page = upload(b"Name,Job Title\nAnn Lee,Buyer\n")
    after_work(console, console.submit(page, f"{page.address}/preview", source="CRM", **{"column.1": "ignore"}))
    assert "have changed since" in console.submit(page, f"{page.address}/{action}", 409).text
    (kept,) = api.items("/imports")
    assert (kept["status"], kept["options"]["source"]) == ("previewed", "CRM")


def test_a_sync_is_previewed_with_its_counts_and_its_source_gets_an_id_map(api, console, upload):
    for id in "1", "2":
        api.post("/contacts/upsert", {"source": "crm", "id": id, "first_name": "Ann", "job_title": "Buyer"})
    page = upload(b"ID,Name,Job Title\n1,Ann,\n")
    assert "1 of the 1 new row seems to exist already" in page.text
    page = after_work(console, console.submit(page, f"{page.address}/preview", source="crm", sync="on"))
    assert "Values to clear 1 Ids to remove 1 To tag gone-from-crm 1" in page.text
    after_work(console, console.submit(page, f"{page.address}/run"))
    assert [each["tags"] for each in api.items("/contacts")] == [[], ["gone-from-crm"]]
    assert "Merged contact ids of crm" in console.get(url("list_imports")).text


@pytest.mark.parametrize("newer", ["file", "write"])
def test_an_old_preview_of_a_sync_is_made_again_before_newer_records_are_tagged(api, console, upload, clock, newer):
    def preview(content):
        page = upload(content)
        return after_work(console, console.submit(page, f"{page.address}/preview", source="crm", sync="on"))

    def sync(page):
        return after_work(console, console.submit(page, f"{page.address}/run"))

    old = preview(b"ID,Name\n1,Ann Lee\n")
    assert "To tag gone-from-crm 0" in old.text
    if newer == "file":
        clock.advance(minutes=1)
        sync(preview(b"ID,Name\n2,Bo Ek\n"))
    else:
        clock.advance(minutes=16)
        api.post("/contacts/upsert", {"source": "crm", "id": "2", "first_name": "Bo"})
    renewed = sync(old)
    assert "To tag gone-from-crm 1" in renewed.text
    assert [each["tags"] for each in api.items("/contacts")] == [[]]
    assert "Tagged gone-from-crm 1" in sync(renewed).text


def test_a_file_of_tasks_is_previewed_and_imported(api, console, upload):
    ann = api.contact(emails=["a@example.org"])
    page = upload(b"Email,Subject,Due Date\na@example.org,Call,2031-03-09\n")
    page = after_work(console, console.submit(page, f"{page.address}/preview", kind="task"))
    assert "1 row of tasks" in page.text
    assert "Created 1 " in after_work(console, console.submit(page, f"{page.address}/run")).text
    assert [each["title"] for each in api.items(f"/contacts/{ann['id']}/tasks")] == ["Call"]


def test_a_choice_is_of_one_column_and_outlasts_a_change_of_kind(api, console, upload):
    page = upload(b"Name,Phone,Phone #,Role\nAcme,+4722334455,+4722334466,Buyer\n")
    choices = {"column.1": "ignore", "column.3": "birth_date"}
    page = after_work(console, console.submit(page, f"{page.address}/preview", **choices))
    assert api.items("/imports")[0]["samples"][0]["phones"] == ["+4722334466"]
    page = console.submit(page, f"{page.address}/preview", kind="organization", **{"column.0": "custom"})
    assert "Your choice for 1 column no longer applies" in page.text
    assert api.items("/imports")[0]["options"]["mapping"] == {"Phone": "ignore", "Name": "custom"}


@pytest.mark.parametrize("cause", ["erasure", "age"])
def test_an_import_whose_file_is_gone_is_not_said_to_be_ready(api, clock, console, upload, cause):
    preview = upload(b"Name\nBo Ray\n")
    if cause == "erasure":
        api.post(f"/contacts/{api.contact(first_name='Ann')['id']}/erase")
    else:
        clock.advance(days=8)
        console = Console(api.runtime, api.key)
    (gone,) = api.items("/imports")
    assert (gone["status"], gone["expires_at"]) == ("expired", None)
    assert api.post(f"/imports/{gone['id']}/run", expect=409)["code"] == "expired"
    pages = [console.get(address) for address in (preview.address, url("list_imports"), url("show_overview"))]
    assert not any("ready to import" in page.text.lower() for page in pages)
    assert "The file has been deleted" in pages[0].text
    assert not [action for _, action, _ in pages[0].forms if action.endswith(("/run", "/preview"))]


def test_an_upload_that_was_cut_short_offers_no_preview(api, console):
    page = console.get(url("show_import", api.post("/imports", {"filename": "a.csv", "size": 9})["id"]))
    assert "The upload has not finished" in page.text
    assert "Update the preview" not in page.text


def test_cancel_pressed_just_as_a_preview_ends_shows_the_preview(console, upload):
    page = upload(b"Name\nAnn Lee\n")
    assert "This is a preview" in console.post(f"{page.address}/cancel").text


def test_a_finished_import_names_its_columns_as_the_form_did(api, console, upload):
    page = upload(b"Name,Shoe size\nAnn Lee,38\n")
    console.submit(page, f"{page.address}/run")
    work(api.runtime)
    assert "Shoe size A custom field" in console.get(page.address).text
