import pytest

from onefold.console.routing import url
from tests.support.subscribers import Subscriber, deliver

NORWEGIAN = {"field": "address.country", "op": "eq", "value": "NO"}


@pytest.mark.parametrize(
    ("filter", "has_rows"),
    [
        (NORWEGIAN, True),
        ({"any": [{"changed": "emails"}, {"field": "job_title", "op": "exists", "value": False}]}, True),
        ({"all": [{"field": "address.postal_code", "op": "in", "value": ["0150", "true"]}, NORWEGIAN]}, True),
        ({"all": [{"field": "custom.tier", "op": "eq", "value": value} for value in (1, "1", True, 1.5, "a")]}, True),
        ({"field": "custom.tier", "op": "in", "value": ["1", "a, b", 'c"', ""]}, True),
        ({"field": "last_name", "op": "eq", "value": "two\nlines"}, True),
        ({"field": "last_name", "op": "starts_with", "value": "van "}, True),
        ({"not": NORWEGIAN}, False),
        ({"all": [{"any": [NORWEGIAN]}, {"during": {"zone": "Europe/Oslo"}}]}, False),
    ],
)
def test_saving_a_filter_as_it_is_shown_changes_nothing(api, console, filter, has_rows):
    subscriber = Subscriber(api, event_type="contact.updated", filter=filter)
    page = console.get(url("show_filter", subscriber.id))
    assert ("Edit as JSON" in page.text) == has_rows
    console.submit(page, url("set_filter", subscriber.id))
    assert (subscriber.subscription["filter"], subscriber.subscription["version"]) == (filter, 1)


def test_a_trial_saves_nothing_and_keeps_the_version_that_the_page_was_opened_at(api, console):
    subscriber = Subscriber(api)
    for name, country in ("Ingrid", "Norway"), ("Sven", "SE"), ("Nomad", None):
        api.contact(first_name=name, address={"country": country})
    deliver(api.runtime)
    save, typed = url("set_filter", subscriber.id), {"field": "address.country", "test": "eq", "value": "NO"}
    page = console.get(url("show_filter", subscriber.id))
    subscriber.set_filter({"field": "last_name", "op": "exists"})

    page = console.submit(page, save, step="try", **typed)
    assert "1 of the latest 3 events would be sent" in page.text
    assert "The condition (address.country is …) was false. Filtered out" in page.text
    assert "This has changed since you opened the page" in console.submit(page, save, 409).text
    assert subscriber.subscription["filter"] == {"field": "last_name", "op": "exists"}


def test_subscribing_with_a_filter_sends_nothing_before_the_filter_is_there(api, console):
    connection = Subscriber(api).connection["id"]
    subscribe = url("subscribe", connection)
    page = console.post(subscribe, event_type="contact.updated", filtered="on")
    assert not api.get("/subscriptions", event_type="contact.updated")["data"]
    assert "Condition 1 needs a value" in console.submit(page, subscribe, 422, field="job_title").text
    refused = console.submit(page, subscribe, 422, field="emails", value="a@example.org")
    assert "Condition 1: 'emails' is a list" in refused.text
    assert "so “is” can never be true; use “contains” or “has a value”" in refused.text
    console.submit(page, subscribe, field="job_title", test="changed")
    assert api.get("/subscriptions", event_type="contact.updated")["data"][0]["filter"] == {"changed": "job_title"}


def test_a_trials_page_is_not_kept_for_a_repeat(api, console, sql):
    fields = {"token": console.token, "version": 1, "step": "try"}
    page = console.request("POST", url("set_filter", Subscriber(api).id), fields, {"Idempotency-Key": "first"})
    assert "no recent events" in page.text
    assert sql("SELECT request_key FROM onefold.saved_responses") == []


def test_a_stored_filter_is_shown_in_words(api, console):
    either = [{"field": "tags", "op": "contains", "value": "vip"}, {"field": "phones", "op": "exists", "value": False}]
    hours = {"zone": "Europe/Oslo", "days": ["sat", "sun"], "from": "09:00"}
    parts = [{"field": "version", "op": "in", "value": [2, 3]}, {"any": either}, {"not": {"changed": "emails"}}]
    subscriber = Subscriber(api, event_type="contact.updated", filter={"all": [*parts, {"during": hours}]})
    assert (
        'An event is sent if version is one of 2, 3 and (tags contains "vip" or phones has no value)'
        " and not (emails has changed) and its time is from 09:00 to 24:00 in Europe/Oslo on Sat, Sun."
    ) in console.get(url("show_subscription", subscriber.id)).text
    assert "If version is one of 2, 3 and" in console.get(url("show_connection", subscriber.connection["id"])).text


def test_subscribing_is_not_offered_where_it_would_be_refused(api, console):
    subscriber = Subscriber(api)

    def is_offered(type):
        page = console.get(url("show_subscribe", subscriber.connection["id"], event_type=type))
        return "Try on recent events" in page.text

    assert (is_offered("contact.created"), is_offered("contact.updated")) == (False, True)
    api.patch(subscriber.installation_path, {"status": "suspended"})
    assert not is_offered("contact.updated")
