"""The commands for event types and the application's own events."""

import json

import psycopg
import pytest

from onefold.client import Onefold, UnreachableError
from onefold_cli import event_files
from onefold_cli.errors import CommandError
from tests.support.own_events import INVOICE, publish, publish_in_sql, subscribe_to_invoices
from tests.support.subscribers import deliver, run_routing


@pytest.fixture
def invoices(api, receiver):
    return subscribe_to_invoices(api, receiver.url, max_in_flight=1)


def line(subject, total=1, **more):
    event = {"type": "invoice.paid", "subject": subject, "data": {"total": total}} | more
    return json.dumps(event, ensure_ascii=False)


def test_a_type_is_registered_from_a_file_shown_and_removed(onefold, tmp_path):
    file = tmp_path / "invoice.json"
    file.write_text(json.dumps(INVOICE, indent=2), encoding="utf-8-sig")
    onefold("event-types register invoice.paid --description Paid", file)
    assert onefold("event-types register invoice.paid - --json", input=json.dumps(INVOICE))["description"] == "Paid"
    assert onefold("event-types show invoice.paid --json")["schema"] == INVOICE
    assert '"iban"' in onefold("event-types show invoice.paid")
    assert ["invoice.paid", "Paid"] in map(str.split, onefold("event-types list").splitlines())
    for schema, words in ("{}", "would be removed"), ("[]", "must be a JSON object"), ('{\n"a"}', "line 2, column 4"):
        with pytest.raises(CommandError, match=words):
            onefold("event-types register invoice.paid -", input=schema)
    onefold("event-types remove invoice.paid --yes")
    assert "invoice.paid" not in onefold("event-types list")


def test_one_event_is_published_once_with_its_numbers_as_written(runtime, receiver, invoices, onefold):
    command = 'publish invoice.paid -7 {"total":12345678901234567890.10} --key k --json'
    assert onefold(command) == onefold(command)
    for data in '{"total":1,"extra":{"a":NaN}}', '{"total":1,"extra":{"a":1e999}}':
        with pytest.raises(CommandError, match="data"):
            onefold("publish invoice.paid 8", data)
    for arguments in "invoice.paid 8", "invoice.paid --from -", "--key k --from -":
        with pytest.raises(CommandError, match="either"):
            onefold(f"publish {arguments}")
    deliver(runtime)
    (request,) = receiver.requests
    assert request.body.endswith(b'"subject":"-7","data":{"total":12345678901234567890.10}}')


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n"), ("utf-16", "\r\n")])
def test_a_file_is_published_in_order(runtime, receiver, invoices, onefold, monkeypatch, encoding, end):
    monkeypatch.setattr(event_files, "EVENTS_PER_REQUEST", 2)
    subjects = ["Åse", "b\u2028b", "c"]
    content = end.join(map(line, subjects)).encode(encoding)
    assert onefold("publish --from -", input=content) == "Published 3 events.\n"
    deliver(runtime)
    assert [event["subject"] for event in receiver.events] == subjects


@pytest.mark.parametrize(
    ("last", "words", "published"),
    [
        (line("d")[:-3], "Line 5 is not JSON.*Nothing was published", 0),
        (line("d", "x"), "Line 5: data.total: .*Every event before line 4 was published, and no other", 2),
        (line("d", colour="red"), "Line 5: colour: .*before line 4", 2),
    ],
)
def test_a_wrong_line_is_named_with_how_far_the_file_got(sql, invoices, onefold, monkeypatch, last, words, published):
    monkeypatch.setattr(event_files, "BYTES_PER_REQUEST", len(line("a") + line("d", colour="red")))
    with pytest.raises(CommandError, match=words):
        onefold("publish --from -", input="\n".join([line("a"), "", line("b"), line("c"), last]))
    assert len(sql("SELECT id FROM onefold.events")) == published


def test_a_lost_answer_is_not_reported_as_a_refusal(invoices, onefold, monkeypatch):
    def lose(*_):
        raise UnreachableError("There was no answer.")

    monkeypatch.setattr(Onefold, "post", lose)
    with pytest.raises(CommandError, match="lines 1 to 2 may or may not have been published"):
        onefold("publish --from -", input=f"{line('a')}\n{line('b')}\n")


def test_invalid_events_are_listed_shown_and_dismissed(runtime, database_url, workspace, invoices, onefold):
    with psycopg.connect(database_url) as connection:
        ids = [publish_in_sql(connection, workspace.id, {"total": "ten"}) for _ in range(3)]
    run_routing(runtime)
    assert [each["id"] for each in onefold("invalid-events list --json")] == ids
    assert '"ten"' in onefold(f"invalid-events show {ids[0]}")
    with pytest.raises(CommandError, match="Nothing was done"):
        onefold("invalid-events dismiss --type invoice.paid", input="n\n")
    onefold(f"invalid-events dismiss {ids[0]} --yes")
    assert onefold("invalid-events dismiss --type invoice.paid --yes") == "Dismissed 2 events.\n"


def test_a_subject_is_erased(api, runtime, receiver, invoices, onefold):
    publish(api, "inv/1", note="Ada's")
    publish(api, "inv/2", note="Eve's")
    with pytest.raises(CommandError, match="Nothing was done"):
        onefold("erase --subject inv/2", input="n\n")
    assert onefold("erase --subject inv/1 --yes") == "Erased the data of 1 event.\n"
    deliver(runtime)
    assert [event["data"]["note"] for event in receiver.events] == [None, "Eve's"]
