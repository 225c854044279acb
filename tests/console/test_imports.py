import json

import pytest

from onefold.console.routing import url
from onefold.imports.models import PART_BYTES
from tests.console.sample_workspace import work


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


def test_a_file_of_tasks_is_previewed_and_imported(api, console, upload):
    ann = api.contact(emails=["a@example.org"])
    page = upload(b"Email,Subject,Due Date\na@example.org,Call,2031-03-09\n")
    page = after_work(console, console.submit(page, f"{page.address}/preview", kind="task"))
    assert "1 row of tasks" in page.text
    assert "Created 1 " in after_work(console, console.submit(page, f"{page.address}/run")).text
    assert [each["title"] for each in api.items(f"/contacts/{ann['id']}/tasks")] == ["Call"]
