"""Integrations that each keep a copy of the records, from nothing but what they are delivered."""

from itertools import count

from onefold.records.event_catalog import CATALOG
from onefold_cli.client import ApiError
from tests.faults.client import PatientClient
from tests.support.receivers import Receiver, raw, reply

USUAL_FAILURE_RATE = 0.02
FAILURES = (reply(500), reply(429, retry_after=1), raw(), raw(b"HTTP/1.1 20"))
ABOUT_THE_CHANGE = ("changed_fields", "absorbed_ids", "merge_id")


def copy_from(events):
    """The records that are left when the events are applied in the order given."""
    records = {}
    for event in events:
        data = {name: value for name, value in event["data"].items() if name not in ABOUT_THE_CHANGE}
        if event["type"].endswith(".deleted"):
            records.pop(data["id"], None)
        else:
            records[data["id"]] = data
    return records


def by_version(events):
    return sorted(events, key=lambda event: event["data"]["version"])


def connect(api, types=tuple(CATALOG), **connection):
    """A connection, and the path of its subscription to each type. Deletions come first, as the manual asks."""
    integration = api.call("POST", "/integrations", {"name": "Mirror", "events": list(CATALOG)})
    consent = {"integration_id": integration["id"], "accepted_events": list(CATALOG)}
    connection["installation_id"] = api.call("POST", "/installations", consent)["id"]
    made, paths = api.call("POST", "/connections", connection), {}
    for type in sorted(types, key=lambda type: not type.endswith(".deleted")):
        subscription = api.call("POST", "/subscriptions", {"connection_id": made["id"], "event_type": type})
        paths[type] = f"/subscriptions/{subscription['id']}"
    return made, paths


class WebhookMirror(Receiver):
    """Keeps only what it acknowledged. Webhooks come in any order, so it goes by their versions."""

    def __init__(self, api, random):
        super().__init__(self._answer)
        self.failure_rate = USUAL_FAILURE_RATE
        self.failures = 0
        self._random = random
        self._acknowledged = set()
        connect(api, kind="webhook", url=self.url)

    def taken(self):
        events = {request.id: request for request in self.requests if request.id in self._acknowledged}
        return by_version(request.event for request in events.values())

    def _answer(self, handler):
        if self._random.random() < self.failure_rate:
            self.failures += 1
            self._random.choice(FAILURES)(handler)
        else:
            self._acknowledged.add(handler.headers["webhook-id"])
            reply()(handler)


class PullMirror:
    """Ignores versions, so it is right only if each record's changes come in order."""

    def __init__(self, api, url, types=tuple(CATALOG)):
        connection, self.subscriptions = connect(api, types, kind="pull")
        self.api = PatientClient(url, connection["key"])
        self._path = f"/connections/{connection['id']}"
        self._events = {}

    def taken(self):
        return list(self._events.values())

    def catch_up(self):
        while (page := self.api.call("GET", f"{self._path}/pull?limit=1000"))["data"]:
            self._events |= {event["id"]: event for event in page["data"]}
            self.api.call("PUT", f"{self._path}/cursor", {"cursor": page["cursor"]})
            if len(page["data"]) < 1000:
                return


class LateMirror(PullMirror):
    """Joins in the middle of the run, and starts from a snapshot. It goes by versions, as one that backfills must."""

    def __init__(self, api, url):
        super().__init__(api, url)
        for kind in "contact", "organization":
            path, body = f"{self.subscriptions[f'{kind}.created']}/backfill", {"snapshot": True}
            while cursor := api.call("POST", path, body)["next_cursor"]:
                body["cursor"] = cursor

    def taken(self):
        return by_version(super().taken())


class FilteredMirror(PullMirror):
    """Takes the new contacts of one job title, and keeps changing which. `expected` has the ids that it should get."""

    def __init__(self, api, url):
        super().__init__(api, url, ["contact.created"])
        self.expected = set()
        self._admin = api
        self._rounds = count()
        self._set_filter(0)

    def change_filter(self):
        """Makes contacts for the last filter, this one and the next, and moves on without waiting for routing."""
        round = next(self._rounds)
        batch = [{"job_title": f"Round {round + offset}"} for offset in (-1, 0, 1)]
        self.expected.add(self._admin.call("POST", "/contacts/batch", {"data": batch})["data"][1]["id"])
        self._set_filter(round + 1)

    def _set_filter(self, round):
        path, filter = (
            self.subscriptions["contact.created"],
            {"field": "job_title", "op": "eq", "value": f"Round {round}"},
        )
        try:
            self._admin.call("PATCH", path, {"version": round + 1, "filter": filter})
        except ApiError as refusal:
            if refusal.code != "version_conflict":  # Which is the answer to a repeat, when the first try had committed.
                raise
            assert self._admin.call("GET", path)["filter"] == filter
