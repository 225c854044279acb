from dataclasses import replace
from functools import partial

from onefold.key_check import has_the_databases_key
from onefold.vault import Vault
from tests.support.races import at_once
from tests.support.subscribers import Subscriber


def with_key(runtime, key):
    return replace(runtime, vault=Vault(lambda: key))


def test_of_servers_that_start_at_once_with_different_keys_one_is_accepted(runtime):
    checks = [partial(has_the_databases_key, with_key(runtime, key)) for key in "abcd"]
    accepted = at_once(*checks)
    assert accepted.count(True) == 1
    assert [check() for check in checks] == accepted


def test_a_database_that_no_server_has_marked_is_known_by_its_webhooks_secrets(runtime, api, receiver):
    Subscriber(api, receiver.url)
    assert not has_the_databases_key(with_key(runtime, "another"))
    assert has_the_databases_key(runtime)


def test_a_lost_key_can_be_given_up_for_one_other(runtime, api, receiver, sql):
    Subscriber(api, receiver.url)
    sql("DELETE FROM onefold.key_check; INSERT INTO onefold.key_check (sealed) VALUES ('')")
    assert has_the_databases_key(with_key(runtime, "another"))
    assert not has_the_databases_key(runtime)
