"""Integrations that each keep a copy of the records, from nothing but what they are delivered."""

import math
import time
from itertools import count
from typing import ClassVar

from onefold.client import ApiError
from onefold.records.event_catalog import CATALOG
from tests.faults.client import PatientClient
from tests.faults.invoices import INVOICE_CHANGED
from tests.support.receivers import Receiver, raw, reply

TYPES = (*CATALOG, INVOICE_CHANGED)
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


def entries_of(request):
    """The deliveries in a webhook's request, each with its `id`."""
    event = request.event
    return event["data"] if event["type"] == "onefold.batch" else [event | {"id": request.id}]


def connect(api, types=TYPES, accepted_fields=None, **connection):
    """A connection, and the path of its subscription to each type. Deletions come first, as the manual asks."""
    integration = api.call("POST", "/integrations", {"name": "Mirror", "events": list(types)})
    consent = {"integration_id": integration["id"], "accepted_events": list(types)}
    installation = api.call("POST", "/installations", consent | {"accepted_fields": accepted_fields or {}})
    made, paths = api.call("POST", "/connections", connection | {"installation_id": installation["id"]}), {}
    for type in sorted(types, key=lambda type: not type.endswith(".deleted")):
        subscription = api.call("POST", "/subscriptions", {"connection_id": made["id"], "event_type": type})
        paths[type] = f"/subscriptions/{subscription['id']}"
    return made, paths


class WebhookMirror(Receiver):
    """Keeps only what it acknowledged. Webhooks come in any order, so it goes by their versions."""

    def __init__(self, api, random, **connection):
        super().__init__()
        self.failure_rate = USUAL_FAILURE_RATE
        self.failures = 0
        self._random = random
        self._acknowledged = []
        self.connection, _ = connect(api, kind="webhook", url=self.url, **connection)

    def taken(self):
        return by_version(self._as_acknowledged())

    def _as_acknowledged(self):
        return list({entry["id"]: entry for request in self._acknowledged for entry in entries_of(request)}.values())

    def _take(self, request):
        if len(request.body) < int(request.headers.get("content-length", 1)):  # Its sender was killed while writing it.
            return raw()
        super()._take(request)
        if self._random.random() < self.failure_rate:
            self.failures += 1
            return self._random.choice(FAILURES)
        self._acknowledged.append(request)
        return reply()


class OrderedMirror(WebhookMirror):
    """Ignores versions, so it is right only if each subject's deliveries come in order."""

    def __init__(self, api, random, batch_size):
        super().__init__(api, random, ordered=True, batch_size=batch_size)

    def taken(self):
        return self._as_acknowledged()


class NarrowedMirror(WebhookMirror):
    """Is granted a few fields, and loses `WITHDRAWN` in the middle of the run."""

    GRANTED: ClassVar = {"contact": ["tags"], "organization": ["tags"], INVOICE_CHANGED: ["id", "version", "payment"]}
    WITHDRAWN = "last_name"

    def __init__(self, api, random):
        super().__init__(
            api, random, accepted_fields=self.GRANTED | {"contact": ["tags", self.WITHDRAWN]}, batch_size=50
        )
        self.narrowed_at = math.inf
        self._admin = api

    def narrow(self):
        path = f"/installations/{self.connection['installation_id']}"
        self._admin.call("PATCH", path, {"accepted_fields": self.GRANTED})
        self.narrowed_at = time.time()


class PullMirror:
    """Ignores versions, so it is right only if each record's changes come in order."""

    def __init__(self, api, url, types=TYPES):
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
        super().__init__(api, url, CATALOG)  # The application's own types have no snapshot.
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
