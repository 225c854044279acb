"""The real commands, against a real server."""

import pytest

from tests.e2e.machine import Machine

CONTACTS = """ID,First Name,Last Name,Email,Birth Date
1,William,Okafor,w.okafor@example.org,1971-04-09
2,Bill,Okafor,W.Okafor@example.org,
3,Helen,Okafor,helen@example.org,1971-04-09
4,[red]Zoë,Núñez,zoe@example.org,1990-01-30
5,[red]Zoe,Nunez,zoe@example.org,1990-01-30
"""


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path).serve(tmp_path / "data") as server:
        yield Machine(tmp_path, ONEFOLD_URL=server.url, ONEFOLD_KEY=server.address.key)


def test_import_then_duplicates_then_merge(machine):
    (machine.home / "contacts.csv").write_text(CONTACTS, encoding="utf-8")
    machine.run("import", "contacts.csv")
    assert machine.run("duplicates", "--kind", "organization") == "Found no duplicate organizations.\n"

    nunez, okafor = machine.json("duplicates")
    assert okafor.keys() >= {"id", "record_ids", "score", "reasons"}
    shown = machine.run("duplicates")
    assert f"{okafor['survivor_id']}  William Okafor  (keep)" in shown
    assert "[red]Zoë Núñez" in shown
    assert shown.endswith("Found 4 contacts in 2 groups; 2 scored 0.9 or more.\n")

    assert "at least two" in machine.refusal("not-duplicates", nunez["survivor_id"])
    machine.run("not-duplicates", *nunez["record_ids"])
    assert machine.json("merge", "--duplicates", "--min-score", 0.9, "--yes") == {"succeeded": 1, "failed": 0}
    assert machine.json("duplicates") == []


def test_the_summary_says_what_a_merge_would_leave(machine):
    rows = "Liv,Ravn,liv@example.org,14 Alder Lane\n" * 2 + "Liv,Ravn,,14 Alder Lane\n"
    numbered = "".join(f"{number},{row}" for number, row in enumerate(rows.splitlines(keepends=True)))
    (machine.home / "contacts.csv").write_text(f"ID,First Name,Last Name,Email,Street\n{numbered}")
    machine.run("import", "contacts.csv")
    assert "Their other members stay" in machine.start("duplicates").communicate()[1]
    machine.run("merge", "--duplicates", "--min-score", 0.9, "--yes")
    assert "None is fit to merge unseen" in machine.start("duplicates").communicate()[1]


def test_a_review_in_a_spreadsheet(machine):
    (machine.home / "contacts.csv").write_text(CONTACTS, encoding="utf-8")
    machine.run("import", "contacts.csv", "--source", "crm")
    sheet, text = machine.home / "review.csv", machine.run("duplicates", "--csv", "--excel")
    sheet.write_text(text.replace(",merge,", ",keep,", 1), encoding="utf-8")
    assert "review.csv, line 3: Group 1 already has a keep" in machine.refusal("merge", "--from", sheet, "--yes")
    sheet.write_text(text.replace(",merge,", ",apart,", 1), encoding="utf-8")
    done = machine.json("merge", "--from", sheet, "--yes")
    assert done == {"succeeded": 1, "failed": 0, "dismissed": 1, "left_out": []}
    assert machine.json("duplicates") == []
    assert "This does not come back" in machine.run("recreate", "crm:2", "--yes")


def test_a_group_that_is_wholly_gone_from_its_source_is_not_merged(machine):
    (machine.home / "contacts.csv").write_text(
        CONTACTS.replace("Birth Date", "Tags").replace("1990-01-30", "gone-from-crm")
    )
    machine.run("import", "contacts.csv")
    assert machine.json("merge", "--duplicates", "--min-score", 0.9, "--yes") == {"succeeded": 1, "failed": 0}
    assert machine.run("duplicates").count("(gone from its source)") == 2


def test_one_command_merges_more_copies_than_a_merge_takes_under_the_rules(machine):
    rows = (f"{n},Ingrid,Halvorsen,ih@example.org,{'north' if n < 130 else 'south'}\n" for n in range(131))
    (machine.home / "contacts.csv").write_text(f"ID,First Name,Last Name,Email,Tenant\n{''.join(rows)}")
    machine.run("import", "contacts.csv")
    assert "custom.Tenant" in machine.run("matching-rules", "--must-agree", "custom.Tenant")
    assert machine.json("merge", "--duplicates", "--min-score", 0.9, "--yes")["failed"] == 0
    assert len(machine.run("export", "--format", "jsonl").splitlines()) == 2
    machine.run("survivorship-rules", "--rank", "custom.Tenant=south,north", "--rule", "job_title=newest")
    assert machine.json("survivorship-rules", "--survivor", "oldest") == {
        "contact": {"job_title": "newest", "custom.Tenant": {"rank": ["south", "north"]}},
        "survivor": {"contact": ["oldest"]},
    }
    assert machine.run("scan-schedule", "--every", 15) == "The contacts are scanned every 15 minutes.\n"
