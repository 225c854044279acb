import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest

from onefold.client import Onefold
from onefold_cli.demo import tour
from onefold_cli.demo.command import MADE_UP_PEOPLE
from onefold_cli.demo.receiver import Receiver, receiving
from onefold_cli.errors import CommandError
from onefold_cli.host.folder import DataFolder


def test_the_demo_does_the_whole_job_and_leaves_nothing_behind(machine, tmp_path):
    process = machine.start("demo", TMPDIR=str(tmp_path), ONEFOLD_DATABASE_URL="postgresql:///yours?host=/nowhere")
    printed, complaints = process.communicate()
    assert (process.returncode, re.sub(r"(?m)^(Fetching|Downloading).*\n", "", complaints)) == (0, "")
    assert "30 rows of people.csv made 30 contacts." in printed
    assert "5 merges absorbed 6 contacts; 24 left." in printed
    assert "5 webhooks arrived with a valid signature." in printed
    assert len(set(re.search(r"GET /v1/contacts/(\w+)\s+answers with its survivor, (\w+)", printed).groups())) == 2
    assert list(tmp_path.iterdir()) == []


def test_the_demo_of_a_table_moves_the_orders_and_keeps_the_totals(machine, tmp_path):
    printed = machine.run("demo", "--table", TMPDIR=str(tmp_path), ONEFOLD_DATABASE_URL="postgresql:///x?host=/nowhere")
    assert "30 customers have 90 orders, worth 3,275.50." in printed
    assert "password_hash: hidden, and differs" in printed
    assert "5 merges absorbed 6 rows of customers; 24 left." in printed
    assert re.search(r"[1-9]\d moved to a survivor. The totals are unchanged: 90 orders, worth 3,275.50.", printed)
    assert "5 webhooks arrived with a valid signature." in printed
    assert list(tmp_path.iterdir()) == []


def test_a_kept_demo_of_a_table_stays_up_for_other_commands(machine):
    with machine.start("demo", "--table", "--keep") as demo:
        try:
            assert any("is ready" in line for line in demo.stdout)
            machine.run("duplicates", "--kind", "customers")
        finally:
            demo.terminate()
        demo.communicate()


def test_a_kept_demo_serves_other_commands_until_it_is_stopped(machine, tmp_path):
    (tmp_path / "two.csv").write_text("Name,Email\nAsk Aasen,ask@example.com\nEmbla Berg,embla@example.org\n")
    with machine.start("demo", "two.csv", "--keep") as demo:
        try:
            shown = takewhile(lambda line: "is ready" not in line, demo.stdout)
            assert "nothing to merge" in "".join(shown)
            assert "Embla" in machine.run("export")
        finally:
            demo.terminate()
        demo.communicate()
    assert demo.returncode == 0


def test_a_kept_demo_of_made_up_people_leaves_work_for_the_console(machine):
    with machine.start("demo", "--keep") as demo:
        try:
            data = next(line for line in demo.stdout if line.startswith("  Data")).split(maxsplit=1)[1].strip()
            address = DataFolder(Path(data)).address()
            api = Onefold(address.url, address.key, retries=0)
            kinds = Counter(item["kind"] for item in api.items("/v1/attention"))
            assert kinds == {"failed_merge": 1, "dead_delivery": 2, "missed_changes": 1}
            assert len(api.get("/v1/duplicates")["data"]) >= 3
            path = f"/v1/deliveries/{api.get('/v1/deliveries', status='dead')['data'][0]['id']}"
            api.post(f"{path}/retry")
            assert api.wait(path, until=lambda delivery: delivery["status"] != "pending")["status"] == "delivered"
        finally:
            demo.terminate()


@pytest.mark.parametrize(("file", "message"), [("missing.csv", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_read_gets_one_line(machine, file, message):
    assert f"{file}: {message}" in machine.refusal("demo", file)


def test_the_demo_fails_when_a_signature_does_not_verify(server, monkeypatch):
    monkeypatch.setattr(Receiver, "secret", property(lambda _: "whsec_b3RoZXI=", lambda *_: None), raising=False)
    with receiving() as receiver, pytest.raises(CommandError, match=r"does not add up.*bad signature"):
        tour.give_tour(server.api, receiver, MADE_UP_PEOPLE)
