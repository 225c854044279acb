"""`onefold listen`, against a real server."""

import asyncio
import json
import re
from ipaddress import ip_network

import pytest

from onefold.deliveries.destinations.batch_bodies import as_batch
from onefold.deliveries.destinations.webhook import Webhook
from onefold.deliveries.models import Message
from onefold.integrations.signing import new_secret
from onefold.jsontext import to_json
from tests.e2e.machine import Machine, listening


@pytest.mark.parametrize(("allowed", "way"), [("127.0.0.0/8", "verifying signatures"), ("", "pull connection")])
def test_it_subscribes_itself_prints_what_comes_and_cleans_up(tmp_path, allowed, way):
    with Machine(tmp_path, ONEFOLD_EGRESS_ALLOW=allowed).serve(tmp_path / "data") as server:
        machine = Machine(tmp_path, ONEFOLD_URL=server.url, ONEFOLD_KEY=server.address.key)
        with listening(machine, "--json", "-e", "contact.created") as (process, said):
            contact = server.api.post("/v1/contacts", {"first_name": "Åse"})
            printed = json.loads(process.stdout.readline())
        assert way in said
        assert (printed["id"][:4], printed["type"], printed["data"]) == ("dlv_", "contact.created", contact)
        assert list(server.api.items("/v1/integrations")) == []


def test_with_a_secret_it_only_receives_and_refuses_other_signatures(machine):
    secret = new_secret()
    body = b'{"type": "contact.deleted", "timestamp": "2027-03-01T09:00:00Z", "data": {"id": "[red]x"}}'
    with listening(machine, "--secret", secret) as (process, said):
        for signing, status in (new_secret(), 401), (secret, 204):
            adapter = Webhook(re.search(r"http\S+", said)[0], [signing], [ip_network("127.0.0.0/8")])
            assert asyncio.run(adapter.send([Message("dlv_1", body, 1)]))[0].status == status
        assert process.stderr.readline() == "Refused a request: No matching signature found\n"
        assert process.stdout.readline() == "2027-03-01T09:00:00Z  contact.deleted  dlv_1\n"
        assert process.stdout.readline() == '  {"id": "[red]x"}\n'


def test_it_prints_each_delivery_of_a_batch_with_its_own_id(machine):
    secret = new_secret()
    event = {"type": "invoice.paid", "timestamp": "2027-03-01T09:00:00Z", "subject": "inv-1", "data": {"id": 7}}
    batch = as_batch([Message(id, to_json(event), 1) for id in ("dlv_1", "dlv_2")])
    with listening(machine, "--secret", secret, "--json") as (process, said):
        adapter = Webhook(re.search(r"http\S+", said)[0], [secret], [ip_network("127.0.0.0/8")])
        assert asyncio.run(adapter.send([batch]))[0].status == 204
        for id in "dlv_1", "dlv_2":
            assert json.loads(process.stdout.readline()) == {"id": id, **event}
