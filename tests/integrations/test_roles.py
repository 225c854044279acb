"""Every role, and another workspace, against every operation on integrations and deliveries."""

from onefold.api.routes import all_endpoints
from tests.support.receivers import Receiver
from tests.support.subscribers import Subscriber, run_routing

ENDPOINTS = [
    each for each in all_endpoints() if each.tag in ("Connections", "Deliveries", "Integrations", "Subscriptions")
]
PULLING = {"pull_deliveries", "move_cursor"}
SENDING_AGAIN = {"retry_delivery", "retry_connection", "replay_deliveries", "route_events_again"}
BODIES = {
    "move_cursor": {"cursor": 0},
    "edit_subscription": {"version": 1},
    "replay_deliveries": {"since": "2027-01-01T00:00:00Z", "until": "2027-01-02T00:00:00Z"},
    "backfill_deliveries": {"snapshot": True},
}


def allowed(role, endpoint):
    if endpoint.name in PULLING:
        return role in ("admin", "pull")
    if endpoint.name in SENDING_AGAIN:
        return role in ("admin", "operator")
    return role != "pull" if endpoint.method == "GET" else role == "admin"


def calls(api, runtime):
    """A subscriber, and a way to call each endpoint on its things."""
    subscriber = Subscriber(api)
    api.contact(first_name="Ada")
    run_routing(runtime)
    ids = {
        "integrations": subscriber.installation["integration_id"],
        "installations": subscriber.installation["id"],
        "connections": subscriber.connection["id"],
        "subscriptions": subscriber.id,
        "deliveries": subscriber.deliveries()[0]["id"],
    }

    def status(caller, endpoint):
        path = endpoint.path.replace("<id>", ids.get(endpoint.path.split("/")[2], "")).replace(
            "<type>", "contact.created"
        )
        return caller.request(endpoint.method, path, BODIES.get(endpoint.name)).status

    return subscriber, status


def test_each_role_may_do_exactly_its_own_operations(api, runtime):
    subscriber, status = calls(api, runtime)
    callers = {role: api.with_role(role) for role in ("reader", "editor", "operator")}
    for role, caller in (callers | {"pull": api.with_key(subscriber.connection["key"]), "admin": api}).items():
        for endpoint in ENDPOINTS:
            answered = status(caller, endpoint)
            assert answered < 500
            assert (answered not in (401, 403)) == allowed(role, endpoint), (role, endpoint.name, answered)


def test_another_workspaces_ids_are_not_found(api, stranger, runtime):
    subscriber, status = calls(api, runtime)
    assert {status(stranger, each) for each in ENDPOINTS if "<id>" in each.path} == {404}
    with Receiver() as receiver:
        for path, body in {
            "/installations": {"integration_id": subscriber.installation["integration_id"], "accepted_events": []},
            "/connections": {"installation_id": subscriber.installation["id"], "url": receiver.url},
            "/subscriptions": {"connection_id": subscriber.connection["id"], "event_type": "contact.updated"},
        }.items():
            stranger.post(path, body, expect=404)
            assert stranger.items(path) == []
