"""Sets up an integration through the API, and runs the delivery workers in the test's own thread."""

from onefold.deliveries.push.worker import work
from onefold.deliveries.routing.router import route
from onefold.integrations import flow
from onefold.records import writes
from onefold.records.event_catalog import CATALOG
from onefold.records.kinds import CONTACT
from onefold.runtime import Deadline
from tests.support.races import in_background, wait_until


def run_routing(runtime):
    return route(runtime, Deadline(120))


def run_delivery_worker(runtime):
    return work(runtime, Deadline(120))


def deliver(runtime):
    """Routes and sends all that is due, and returns when there is next something to send."""
    run_routing(runtime)
    return run_delivery_worker(runtime)


def install(api, events=tuple(CATALOG), accepted=None):
    integration = api.post("/integrations", {"name": "Billing", "events": events}, expect=201)
    body = {"integration_id": integration["id"], "accepted_events": events if accepted is None else accepted}
    return api.post("/installations", body, expect=201)


class Subscriber:
    """An installation with one connection and one subscription. Without a URL or a kind, the connection is pulled."""

    def __init__(self, api, url=None, event_type="contact.created", filter=None, installation=None, **connection):
        self.api = api
        self.installation = installation or install(api)
        body = {"installation_id": self.installation["id"], "kind": "webhook" if url else "pull", "url": url}
        self.connection = api.post("/connections", body | connection, expect=201)
        self.id = self.subscribe(event_type, filter)["id"]
        self.path = f"/subscriptions/{self.id}"
        self.connection_path = f"/connections/{self.connection['id']}"
        self.installation_path = f"/installations/{self.installation['id']}"

    def subscribe(self, event_type, filter=None):
        body = {"connection_id": self.connection["id"], "event_type": event_type, "filter": filter}
        return self.api.post("/subscriptions", body, expect=201)

    @property
    def subscription(self):
        return self.api.get(self.path)

    def set_status(self, status, **options):
        return self.api.patch(self.path, {"status": status, "version": self.subscription["version"]}, **options)

    def set_filter(self, filter):
        return self.api.patch(self.path, {"filter": filter, "version": self.subscription["version"]})

    def accept(self, *types):
        return self.api.patch(self.installation_path, {"accepted_events": types})

    def deliveries(self, **query):
        """Oldest first."""
        return self.api.items("/deliveries", subscription_id=self.id, limit=1000, **query)[::-1]

    def statuses(self):
        return [delivery["status"] for delivery in self.deliveries()]

    def pull(self, **query):
        return self.api.with_key(self.connection["key"]).get(f"{self.connection_path}/pull", **query)

    def acknowledge(self, cursor, **options):
        puller = self.api.with_key(self.connection["key"])
        return puller.put(f"{self.connection_path}/cursor", {"cursor": cursor}, **options)


PAUSES = {
    "paused": (lambda each: each.set_status("paused"), lambda each: each.set_status("active")),
    "suspended": (
        lambda each: each.api.patch(each.installation_path, {"status": "suspended"}),
        lambda each: each.api.patch(each.installation_path, {"status": "enabled"}),
    ),
}
"""For each way to hold a subscriber back, how to do that and how to undo it."""

REMOVALS = {
    "deleted": lambda each: each.api.delete(each.path),
    "uninstalled": lambda each: [each.api.delete(path) for path in (each.connection_path, each.installation_path)],
}


def write_contact(tx, **fields):
    """Creates a contact in a transaction that the test holds open."""
    writes.create(tx, CONTACT, [CONTACT.validate(fields)])


def add_contacts(api, count, **fields):
    return api.post("/contacts/batch", {"data": [{"first_name": f"N{n}", **fields} for n in range(count)]})["data"]


def route_until_it_is_held_up(runtime, monkeypatch):
    """Returns the router's future once it has been refused a workspace's lock."""
    answers, try_lock = [], flow.try_lock_routing
    monkeypatch.setattr(flow, "try_lock_routing", lambda *args: answers.append(try_lock(*args)) or answers[-1])
    routing = in_background(run_routing, runtime)
    wait_until(lambda: set() in answers)
    return routing
