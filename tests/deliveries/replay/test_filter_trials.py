import json

from tests.support.subscribers import Subscriber, add_contacts, deliver, install

UPDATED = "contact.updated"


def trial(subscriber, filter, type=UPDATED, **options):
    body = {"installation_id": subscriber.installation["id"], "event_type": type, "filter": filter}
    return subscriber.api.post("/filter-trials", body, **options)


def test_a_trial_says_what_routing_did_and_shows_only_accepted_fields(api, onefold):
    filter = {"field": "job_title", "op": "ne", "value": "Spy"}
    subscriber = Subscriber(api, event_type=UPDATED, filter=filter)
    api.patch(subscriber.installation_path, {"accepted_fields": {"contact": ["first_name"]}})
    for title, change in ("Mate", "first_name"), ("Spy", "first_name"), (None, "first_name"), ("Mate", "last_name"):
        api.patch(f"/contacts/{api.contact(first_name='Ann', job_title=title)['id']}", {change: "Bea"})
    deliver(api.runtime)

    tried = trial(subscriber, filter)["data"][::-1]
    assert [each["outcome"] for each in tried] == ["sent", "skipped_filter", "skipped_filter", "no_accepted_change"]
    made = [api.get(f"/deliveries/{each['id']}") for each in subscriber.deliveries()]
    assert [(each["skip_reason"], each["event"]) for each in tried[:3]] == [
        (each["skip_reason"], each["event"]) for each in made
    ]
    assert "Mate" not in json.dumps(tried)
    assert onefold(f"subscriptions try-filter {subscriber.id} --json", json.dumps(filter)) == tried[::-1]


def test_a_trial_takes_the_latest_routed_events_of_an_accepted_type_in_its_own_workspace(api, stranger):
    subscriber = Subscriber(api, installation=install(api, accepted=["contact.created"]))
    latest = add_contacts(api, 25)[-20:]
    stranger.contact(first_name="Other")
    deliver(api.runtime)
    api.contact(first_name="Unrouted")
    tried = trial(subscriber, None, "contact.created")["data"]
    assert [each["record_id"] for each in tried] == [each["id"] for each in reversed(latest)]
    assert trial(subscriber, None, expect=422)["code"] == "type_not_accepted"
    assert "has no field 'shoe'" in trial(subscriber, {"changed": "shoe"}, "contact.created", expect=422)["detail"]
