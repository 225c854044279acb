"""The real commands, against a real server."""

import json
import os
import signal
from contextlib import suppress

import pytest

from tests.e2e.machine import Machine
from tests.e2e.processes import descendants, eventually
from tests.imports.support import SAMPLES, counts, people


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Machine(home).serve(home / "data") as server:
        yield Machine(home, ONEFOLD_URL=server.url, ONEFOLD_KEY=server.address.key)


def test_a_dry_run_an_import_and_an_export(machine):
    shown = machine.run("import", SAMPLES / "outlook_windows.csv", "--dry-run")
    assert all(each in shown for each in ("Windows-1252", "E-mail 2 Address", "Núñez Prat", "3 created"))
    assert machine.run("export", "--format", "jsonl") == ""

    assert machine.json("import", SAMPLES / "linkedin.csv") == counts(created=3, rejected=1)

    assert "02 Jan 2024" in (machine.home / "linkedin.rejects.csv").read_text(encoding="utf-8")
    exported = machine.run("export", "--kind", "organization", "--format", "jsonl").splitlines()
    assert [json.loads(line)["name"] for line in exported] == ["Fjordlys AS", "Kelpie, Reed & Co"]


def test_a_sync_shows_its_counts_and_changes_nothing_without_a_yes(machine, tmp_path):
    file, flags = tmp_path / "crm.csv", ["--sync", "--source", "crm"]
    file.write_text("ID,Name,City\n1,Ada Vik,Oslo\n2,Bea Vik,\n")
    machine.run("import", file, *flags, "--yes")
    file.write_text("ID,Name,City\n1,Ada Vik,\n")
    with machine.start("import", file, *flags) as command:
        asked = command.communicate()[1]
    assert (command.returncode, "1 value cleared, 1 id removed, 1 record tagged gone-from-crm" in asked) == (1, True)
    found = {"ids_removed": 1, "records_gone": 1, "values_cleared": 1}
    assert machine.json("import", file, *flags, "--yes") == counts(updated=1) | found


def test_on_a_terminal_a_file_that_would_double_someone_is_asked_about(machine, tmp_path):
    (file := tmp_path / "guests.csv").write_text("Name,Email\nClara Diaz,clara@exmaple.com\n")
    machine.run("import", file)
    file.write_text("Name,Email\nClara Diaz,clara@example.com\n")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    with machine.start("import", file, stdin=terminal) as command:
        assert "1 of the 1 new row seems to exist already" in command.communicate()[1]
    os.close(keyboard), os.close(terminal)
    assert machine.run("export").count("Diaz") == 1


def test_importing_the_old_file_brings_no_erased_person_back(machine, tmp_path):
    (tmp_path / "old.csv").write_text("Name,Email\nAnn Quill,quill@example.com\nBo Ray,ray@example.com\n")
    machine.run("import", tmp_path / "old.csv")
    exported = map(json.loads, machine.run("export", "--format", "jsonl").splitlines())
    machine.run("erase", next(each["id"] for each in exported if each["last_name"] == "Quill"), "--yes")

    assert machine.json("import", tmp_path / "old.csv") == counts(unchanged=1, rejected=1)
    assert "quill" not in (machine.home / "old.rejects.csv").read_text(encoding="utf-8").lower()


def test_the_summary_shows_what_was_left_out_and_guessed_under_a_chosen_header(machine, tmp_path):
    (tmp_path / "a.csv").write_text("Name,Email\nWho,Where\nAnn Lee,ann@example.org\n")
    with machine.start("import", tmp_path / "a.csv", "--header-line", "2", "--dry-run") as command:
        printed, notes = command.communicate()
    assert "Not a row, line 1: Name Email" in notes
    assert "'Where' was read as emails" in notes
    assert "1 row of contacts: 1 created" in printed
    assert "1 other line left out" in printed


@pytest.mark.parametrize("flags", [["--dry-run"], ["--json"]])
def test_a_file_that_is_not_unicode_is_shown_as_it_was_read(machine, flags):
    with machine.start("import", SAMPLES / "windows-1251.csv", *flags) as command:
        assert "Read as Windows-1251: Иван Петров" in command.communicate()[1]


@pytest.mark.parametrize(
    ("content", "size", "cause"),
    [(b"", 0, "empty"), (b"\x89PNG\r\n\x1a\n", 99, "picture"), (b"Name", 2**30 + 1, "1 GB")],
)
def test_a_file_that_cannot_be_imported_gets_one_line(machine, tmp_path, content, size, cause):
    (tmp_path / "contacts.csv").write_bytes(content)
    os.truncate(tmp_path / "contacts.csv", size)
    assert cause in machine.refusal("import", tmp_path / "contacts.csv")


def test_a_server_killed_in_the_middle_ends_with_each_row_once_after_a_restart(tmp_path):
    machine, rows = Machine(tmp_path), 9000
    (tmp_path / "people.csv").write_text(people(rows))
    with machine.serve(tmp_path / "data") as server, server.connect(autocommit=True) as database:
        # The import will wait at this row, in the middle of its second batch.
        database.execute(
            """CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
               CREATE TRIGGER pause BEFORE INSERT ON onefold.contacts FOR EACH ROW
               WHEN (NEW.last_name = 'Lee6000') EXECUTE FUNCTION pause();
               SELECT pg_advisory_lock(1)"""
        )
        with machine.start("import", "people.csv", ONEFOLD_URL=server.url, ONEFOLD_KEY=server.address.key) as command:
            eventually(lambda: database.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
            command.kill()
        assert 0 < database.execute("SELECT FROM onefold.contacts").rowcount < rows
        for pid in (server.process.pid, *descendants(server.process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    with machine.serve(tmp_path / "data") as server, server.connect(autocommit=True) as database:
        database.execute("UPDATE onefold.imports SET due_at = now() WHERE due_at IS NOT NULL; NOTIFY onefold, 'import'")
        path = f"/v1/imports/{server.api.get('/v1/imports')['data'][0]['id']}"
        assert server.api.wait(path, until=lambda now: now["status"] != "running")["counts"] == counts(created=rows)
        found = database.execute("SELECT count(*), count(DISTINCT last_name) FROM onefold.contacts").fetchone()
        assert found == (rows, rows)


def test_an_upsert_makes_a_record_and_then_edits_it(machine):
    made = machine.json("upsert", "erp:urn:7", '{"name": "Quay"}', "--kind", "organization")
    edited = machine.json("upsert", "erp:urn:7", '{"name": "Quay Ltd"}', "--kind", "organization")
    assert (edited["id"], edited["name"]) == (made["id"], "Quay Ltd")
    assert edited["external_ids"] == [{"source": "erp", "id": "urn:7"}]
