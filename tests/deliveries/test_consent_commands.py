"""The commands for consent by field, an integration's key, order and batches."""

from functools import partial

import pytest

from onefold_cli.errors import CommandError
from tests.support.own_events import register
from tests.support.receivers import reply
from tests.support.subscribers import add_contacts, deliver, install


def test_changing_one_list_of_fields_keeps_the_others_and_asks_before_it_widens(api, onefold):
    id = install(api)["id"]
    change = partial(onefold, f"installations fields {id} --json")
    change("contact=first_name, last_name", "organization=")
    narrowed = {"contact": ["first_name"], "organization": []}
    assert change("contact=first_name")["accepted_fields"] == narrowed
    for widening in ["contact=first_name,birth_date"], ["organization=name"], ["--whole", "contact"]:
        with pytest.raises(CommandError, match="Nothing was done"):
            change(*widening, input="n\n")
    for mistake, words in (["contact"], "as in contact="), ([], "Say what"), (["--whole", "contacts"], "no list"):
        with pytest.raises(CommandError, match=words):
            change(*mistake)
    assert onefold(f"installations show {id} --json")["accepted_fields"] == narrowed
    assert change("--whole", "contact", "--yes")["accepted_fields"] == {"organization": []}


def test_a_type_that_no_list_covers_is_accepted_only_when_the_user_agrees(api, onefold):
    register(api, "contact.signed_up")
    types = ["contact.created", "contact.updated", "contact.deleted", "contact.signed_up"]
    integration = api.post("/integrations", {"name": "Mail", "events": types})["id"]
    create = f"installations create {integration} -e contact.created --json --fields"
    id = onefold(create, "contact.created=first_name")["id"]
    for command in (
        f"{create} organization=name",
        "integrations add Mail --kind pull -e contact.signed_up --fields contact=first_name",
        f"installations accept {id} contact.updated",
    ):
        with pytest.raises(CommandError, match="Nothing was done"):
            onefold(command, input="n\n")
    accepted = onefold(
        f"installations accept {id} contact.updated contact.deleted --fields contact.updated=tags --json"
    )
    assert accepted["accepted_fields"] == {"contact.created": ["first_name"], "contact.updated": ["tags"]}
    assert len(api.items("/installations")) == 1


def test_an_integrations_developer_works_with_a_key_of_their_own(api, runtime, receiver, puller, onefold):
    add = f"integrations add Mail --url {receiver.url} -e contact.created --fields contact=first_name --json"
    added = onefold(add)
    connection, subscription = added["connection"]["id"], added["subscriptions"][0]["id"]
    key = onefold(f"keys create integration --installation {added['connection']['installation_id']} --json")
    developer = partial(onefold, ONEFOLD_KEY=key["key"])
    receiver.answers = [reply(410)]
    api.contact(first_name="Ada", last_name="Lovelace")
    deliver(runtime)

    (dead,) = developer("deliveries list --json")
    shown = developer(f"deliveries show {dead['id']}")
    assert ("Ada" in shown, "Lovelace" in shown) == (True, False)
    developer(f"deliveries retry {dead['id']}")
    deliver(runtime)
    assert developer(f"subscriptions replay {subscription} --since 1h") == "Queued 1 delivery.\n"
    for command in "list", f"show {connection}", f"test {connection}", f"rotate {connection}":
        assert puller.connection["id"] not in developer(f"connections {command}")
    for command in "list", f"show {subscription}":
        assert subscription in developer(f"subscriptions {command}")
    with pytest.raises(CommandError, match="the key's role is integration"):
        developer("keys list")

    onefold(f"keys revoke {key['id']} --yes")
    assert key["id"] in onefold("keys list")
    with pytest.raises(CommandError, match="revoked"):
        developer("deliveries list")


def test_order_and_batches_are_set_and_kept_by_other_edits(api, runtime, receiver, onefold):
    add = f"integrations add Mail --url {receiver.url} -e contact.created --ordered --batch-size 10 --json"
    connection = onefold(add)["connection"]
    add_contacts(api, 3)
    deliver(runtime)
    assert [len(batch["data"]) for batch in receiver.events] == [3]
    for command, expected in (
        (f"edit {connection['id']} --rate-limit 5", (True, 10)),
        (f"edit {connection['id']} --unordered --batch-size 1", (False, 1)),
        (f"create {connection['installation_id']} --url {receiver.url} --ordered --batch-size 2", (True, 2)),
    ):
        changed = onefold(f"connections {command} --json")
        assert (changed["ordered"], changed["batch_size"]) == expected
