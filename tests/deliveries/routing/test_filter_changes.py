"""A filter applies as of the change, and is kept no longer than routing needs it."""

import subprocess

import pytest

from onefold.deliveries.routing import matching, router
from onefold.deliveries.sweep import sweep
from onefold_cli.host.binaries import find_binaries
from tests.support.subscribers import REMOVALS, Subscriber, run_routing, write_contact

removals = pytest.mark.parametrize("remove", REMOVALS.values(), ids=REMOVALS)


def living_in(country):
    """With a value that no record holds, so that a search of the database finds the filter alone."""
    return {"field": "address.country", "op": "in", "value": [country, f"only-in-filter-{country}"]}


def add_one_of_each(api, name):
    for country in "NO", "SE":
        api.contact(first_name=name, address={"country": country})


def pulled(puller):
    return [f"{each['data']['first_name']} {each['data']['address']['country']}" for each in puller.pull()["data"]]


@pytest.fixture
def stored_filters(database_url):
    def search():
        dump = subprocess.check_output([find_binaries().folder / "pg_dump", database_url], text=True)
        return [country for country in ("NO", "SE") if f"only-in-filter-{country}" in dump]

    return search


@pytest.fixture
def break_routing(runtime, monkeypatch):
    def set_all_aside():
        with monkeypatch.context() as broken:
            broken.setattr(matching, "make_deliveries", None)
            run_routing(runtime)

    return set_all_aside


@pytest.mark.parametrize("events_at_once", [1000, 3])
def test_each_change_meets_the_filter_of_its_time(api, runtime, monkeypatch, stored_filters, events_at_once):
    monkeypatch.setattr(router, "EVENTS_AT_ONCE", events_at_once)
    puller = Subscriber(api, filter=living_in("NO"))
    for name, then in ("a", living_in("SE")), ("b", None), ("c", living_in("SE")):
        add_one_of_each(api, name)
        puller.set_filter(then)
        sweep(runtime)
    add_one_of_each(api, "d")
    run_routing(runtime)
    assert pulled(puller) == ["a NO", "b SE", "c NO", "c SE", "d SE"]
    assert (puller.statuses().count("skipped_filter"), stored_filters()) == (3, ["SE"])


def test_a_change_that_commits_after_an_edit_meets_the_new_filter(api, runtime, transaction):
    puller = Subscriber(api, filter=living_in("NO"))
    with transaction() as tx:
        for country in "NO", "SE":
            write_contact(tx, first_name="open", address={"country": country})
        add_one_of_each(api, "committed")
        puller.set_filter(living_in("SE"))
    run_routing(runtime)
    assert pulled(puller) == ["open SE", "committed NO"]


def test_an_event_that_was_set_aside_meets_the_filter_of_its_time(api, runtime, break_routing):
    puller = Subscriber(api, filter=living_in("NO"))
    add_one_of_each(api, "a")
    break_routing()
    puller.set_filter(living_in("SE"))
    sweep(runtime)
    api.post("/unroutable-events/retry")
    run_routing(runtime)
    assert pulled(puller) == ["a NO"]


@removals
def test_removal_purges_the_filter(api, stored_filters, remove):
    Subscriber(api, filter=living_in("SE"))
    puller = Subscriber(api, filter=living_in("NO"))
    remove(puller)
    assert stored_filters() == ["SE"]


@removals
def test_changes_made_just_before_a_removal_are_recorded_and_then_every_filter_is_purged(
    api, runtime, stored_filters, remove
):
    puller = Subscriber(api, filter=living_in("NO"))
    add_one_of_each(api, "a")
    puller.set_filter(living_in("SE"))
    add_one_of_each(api, "b")
    remove(puller)
    run_routing(runtime)
    assert puller.statuses() == ["failed", "skipped_filter", "skipped_filter", "failed"]
    assert stored_filters() == []


def test_an_event_that_was_set_aside_does_not_keep_a_removed_subscriptions_filters(api, stored_filters, break_routing):
    puller = Subscriber(api, filter=living_in("NO"))
    add_one_of_each(api, "a")
    break_routing()
    puller.set_filter(living_in("SE"))
    api.delete(puller.path)
    assert stored_filters() == []
