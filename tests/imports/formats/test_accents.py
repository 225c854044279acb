"""A file that is not Unicode shows its first accented names, since its encoding may have been mistaken."""

import pytest

from onefold.imports.jobs import turn
from onefold.imports.jobs.worker import sweep
from tests.imports.support import SAMPLES

MOSTLY_ENGLISH = "First Name,Last Name,Email\n" + "Ann,Lee,ann.lee@example.com\n" * 500 + "Ida,Koń,\n"


def shown(result):
    return result["layout"]["encoding"], result["layout"]["accented_names"]


@pytest.mark.parametrize("action", ["preview", "run"])
def test_a_wrong_guess_can_be_seen_and_overridden(importer, action, monkeypatch):
    monkeypatch.setattr(turn, "BATCH_ROWS", 200)
    content = MOSTLY_ENGLISH.encode("cp1250")
    assert shown(importer.finish(importer.upload(content), action)) == ("Windows-1252", ["Ida Koñ"])
    assert shown(importer.finish(importer.upload(content, encoding="cp1250"), action)) == ("cp1250", ["Ida Koń"])


def test_a_unicode_file_shows_none(importer):
    assert shown(importer.attempt(MOSTLY_ENGLISH)) == ("UTF-8", [])


def test_names_come_first_and_other_cells_stand_in(importer):
    rows = "Name,Note\n" + "".join(f"Ann,{'x' * 100} café {n}\n" for n in range(9)) + "Zoë Lee,\n"
    _, names = shown(importer.attempt(rows.encode("cp1252"), encoding="cp1252"))
    assert [name.lstrip("x ") for name in names] == ["Zoë Lee", "café 0", "café 1", "café 2", "café 3"]


def test_they_expire_with_the_file(importer, api, runtime, clock):
    path = importer.upload((SAMPLES / "windows-1251.csv").read_bytes())
    assert shown(importer.finish(path))[1][0] == "Иван Петров"
    clock.advance(days=8)
    sweep(runtime)
    assert shown(api.get(path)) == ("Windows-1251", [])
