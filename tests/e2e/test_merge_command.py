import json
import os
import subprocess

import pytest

from tests.e2e.machine import ONEFOLD


@pytest.fixture
def onefold(server):
    def run(*arguments, answer=""):
        settings = {"ONEFOLD_URL": server.url, "ONEFOLD_KEY": server.address.key}
        command = [ONEFOLD, "merge", *arguments]
        return subprocess.run(command, env=os.environ | settings, input=answer, capture_output=True, text=True)

    return run


def create(server, kind, *records):
    return [record["id"] for record in server.api.post(f"/v1/{kind}/batch", {"data": records})["data"]]


def test_the_plan_is_shown_side_by_side_and_nothing_happens_without_a_yes(server, onefold):
    (firm,) = create(server, "organizations", {"name": "Engines"})
    survivor = {"first_name": "Ada", "organizations": [{"id": firm, "role": "Owner"}]}
    other = {"first_name": "[red]Gusta\x1b", "organizations": [{"id": firm, "role": "Buyer"}]}
    ids = create(server, "contacts", survivor, other)
    server.api.post(f"/v1/contacts/{ids[1]}/notes", {"text": "Met at the fair"})

    declined = onefold(*ids, answer="n\n")
    rows = [line.split() for line in declined.stdout.splitlines()]
    assert ["first_name", "Ada", "[red]Gusta\\x1b", "(dropped)", "Ada"] in rows
    assert [f"organizations.{firm}.role:", "Buyer", "(dropped)"] in rows
    assert ["notes:", "1", "row", "moved"] in rows
    assert (declined.returncode, server.api.get(f"/v1/contacts/{ids[1]}")["id"]) == (1, ids[1])

    assert onefold(*ids, "--keep", f"first_name={ids[1]}", answer="y\n").returncode == 0
    assert server.api.get(f"/v1/contacts/{ids[1]}").items() >= {"id": ids[0], "first_name": "[red]Gusta\x1b"}.items()


def test_a_lost_role_and_not_a_duplicate_are_shown_and_only_a_person_overrules_that(server, onefold):
    firms = create(server, "organizations", {"name": "North"}, {"name": "South"})
    links = [{"id": id, "role": role} for id, role in zip(firms, ("Advisor", "Buyer"), strict=True)]
    (contact,) = create(server, "contacts", {"organizations": links})
    server.api.post("/v1/not-duplicates", {"record_ids": firms})

    unasked = onefold(*firms, "--yes")
    assert f"members.{contact}.role: Buyer (dropped)" in unasked.stdout
    assert "Marked as not duplicates" in unasked.stdout
    assert (unasked.returncode, server.api.get(f"/v1/organizations/{firms[1]}")["id"]) == (1, firms[1])
    assert onefold(*firms, answer="y\n").returncode == 0


def test_many_records_are_shown_as_the_result_and_what_is_dropped(server, onefold):
    done = onefold(*create(server, "contacts", *({"last_name": name} for name in "VWXYZ")), "--yes", "--json")
    assert json.loads(done.stdout) == {"succeeded": 1, "failed": 0}
    assert ["last_name", "V", "Z", "|", "Y", "|", "X", "|", "W"] in [line.split() for line in done.stderr.splitlines()]


def test_duplicates_are_merged_as_a_batch_and_what_was_blocked_can_be_taken_up_again(server, onefold):
    firms = [
        {"name": name, "domains": [f"{name.lower()}.example"], "phones": [phone]}
        for name, phone in [("Fjordlys", "+4722123456"), ("Kelpie", "+35312345678")]
    ]
    ids = create(server, "organizations", *firms, *firms)
    hold = server.api.post(f"/v1/organizations/{ids[0]}/holds", {"reason": "Dispute"})

    first = onefold("--duplicates", "--kind", "organization", "--min-score", "0.5", "--yes", "--json")
    assert (json.loads(first.stdout), first.returncode) == ({"succeeded": 1, "failed": 1}, 1)
    assert "Dispute" in first.stderr

    server.api.delete(f"/v1/organizations/{ids[0]}/holds/{hold['id']}")
    second = onefold("--batch", first.stderr.split()[-1], answer="y\n")
    assert (second.returncode, second.stdout.splitlines()[-1].strip()) == (0, "Merged 1 group; 0 left.")
    assert len({server.api.get(f"/v1/organizations/{id}")["id"] for id in ids}) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--duplicates", "--yes"], "--min-score"), (["contact_1"], "two or more"), (["a", "b"], "there is no contact a")],
)
def test_a_wrong_call_gets_one_clear_line(onefold, arguments, words):
    refused = onefold(*arguments)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    assert words in refused.stderr
