"""Notes and tasks, out and in."""

import pytest

from onefold.imports.jobs import turn
from tests.imports.support import Importer, counts
from tests.support.merges import merge


def listed(importer, plural):
    """Each with its record's name in place of the ids."""
    found = []
    for kind, records in ("contacts", importer.contacts()), ("organizations", importer.organizations()):
        for record in records:
            for each in importer.api.items(f"/{kind}/{record['id']}/{plural}"):
                values = {key: each[key] for key in ("text", "title", "due_on", "done") if key in each}
                found.append((record.get("name") or record["first_name"], *values.values(), each["created_at"][:16]))
    return found


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_they_follow_their_records_into_another_workspace_once(api, importer, stranger, clock, format):
    ann, acme = api.contact(first_name="Ann"), api.organization(name="Acme")
    for text in "Called", "Called", '=1+1\n"Bye"':
        api.post(f"/contacts/{ann['id']}/notes", {"text": text})
    api.post(f"/organizations/{acme['id']}/notes", {"text": "Pays late"})
    for task in {"title": "Call", "due_on": "2031-03-09"}, {"title": "Bill", "done": True}, {"title": "Visit"}:
        api.post(f"/organizations/{acme['id']}/tasks", task)
    clock.advance(days=1)
    copy = Importer(stranger)
    for kind in "contact", "organization":
        copy.run(importer.pages("/export", kind=kind))

    for kind, number in ("note", 4), ("task", 3):
        text = importer.pages("/export", kind=kind, format=format, limit=2)
        assert copy.run(text) == counts(created=number)
        assert copy.run(text) == importer.run(text) == counts(unchanged=number)
        assert listed(copy, f"{kind}s") == listed(importer, f"{kind}s")
    assert importer.run(text.replace("Visit", "Write")) == counts(updated=1, unchanged=2)
    assert listed(importer, "tasks")[2][1] == "Write"


def test_a_crms_notes_go_to_the_survivor_and_come_out_under_its_id(api, importer, monkeypatch):
    monkeypatch.setattr(turn, "BATCH_ROWS", 2)
    importer.run("ID,Name\n101,Ann\n102,Anne\n103,Bo\n", source="crm")
    ann, anne, bo = importer.contacts()
    merge(api, ann, anne)
    api.post(f"/contacts/{bo['id']}/erase")
    rows = "Record ID,Note body,Associated Contact IDs,Activity date\n9,Met,102,25/12/2025 14:30\n"
    rows += "10,Lost,999,\n11,,101,\n12,Secret,103,\n9,Met her,102,\n"
    path = importer.upload(rows, kind="note", source="crm")

    assert importer.finish(path, "preview")["counts"] == counts(created=1, updated=1, rejected=3)
    assert listed(importer, "notes") == []
    assert importer.finish(path)["counts"] == counts(created=1, updated=1, rejected=3)

    assert listed(importer, "notes") == [("Ann", "Met her", "2025-12-25T14:30")]
    assert ",Ann,crm,101,Met her," in importer.pages("/export", kind="note", source="crm")
    rejects = importer.pages(f"{path}/rejects-file")
    assert "Secret" not in rejects
    assert importer.run(rejects.replace(",999", ",101")) == counts(created=1, rejected=2)


def test_tasks_with_no_ids_go_by_email_and_undo_no_edit(api, importer):
    ann = api.contact(first_name="Ann", emails=["a@example.com", "both@example.com"])
    api.contact(emails=["both@example.com"])
    rows = "Email;Subject;Due Date;Status\nA@example.com;Call;31.12.29;Not Started\na@example.com;Call;soon;Completed\n"
    rows += "both@example.com;Ask;;\n"
    assert importer.run(rows, kind="task") == counts(created=2, rejected=1, warnings=1)
    first = api.items(f"/contacts/{ann['id']}/tasks")[0]
    api.patch(f"/contacts/{ann['id']}/tasks/{first['id']}", {"done": True})

    assert importer.run(rows, kind="task") == counts(unchanged=2, rejected=1, warnings=1)
    assert [each[1:4] for each in listed(importer, "tasks")] == [("Call", "2029-12-31", True), ("Call", None, True)]


def test_another_workspaces_note_is_neither_found_nor_changed(api, importer, stranger):
    stranger.post(f"/contacts/{stranger.contact(first_name='Ann')['id']}/notes", {"text": "Theirs"})
    theirs = Importer(stranger).pages("/export", kind="note")
    assert "No record has" in importer.attempt(theirs.replace("Theirs", "Mine"))["failure"]
    assert importer.pages("/export", kind="note").count("\n") == 1


def test_a_file_that_names_no_record_says_how_to(importer):
    assert "--map 'COLUMN=contact_id'" in importer.attempt("Note,Who\nMet,101\n", kind="note")["failure"]
