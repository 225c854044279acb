"""Puts a name and a link to an id, so that pages speak of people and endpoints instead of ids."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from onefold import history, sources
from onefold.audit import AuditEntry, actors
from onefold.console.display import kinds
from onefold.console.display.formats import short
from onefold.console.routing import url
from onefold.errors import NotFound
from onefold.event_types import catalog
from onefold.imports.jobs import service as imports
from onefold.integrations import connections, installations, manifests, store
from onefold.records import deletion, reads
from onefold.records.kinds import KINDS, kind_of, public_id
from onefold.runtime import SYSTEM, Tx
from onefold.workspaces.keys import Caller

_ID = r"\b[a-z]+_[0-7][0-9a-z]{25}\b"
# All that an integration's key may have named. These are looked up within its installation, and records never are.
_OF_AN_INSTALLATION = ("integration_", "installation_", "connection_", "subscription_")
_PAGES = {"merge": "show_merge", "plan": "review_plan", "batch": "show_batch", "dlv": "show_delivery"}


class Name(NamedTuple):
    text: str
    link: str | None = None
    id: str | None = None
    """Given when the text is only the id, shortened."""


class Names:
    """Looks each id up once for a page, and only if the page shows it."""

    def __init__(self, tx: Tx, caller: Caller) -> None:
        self._tx = tx
        self._caller = caller
        self._known: dict[str, Name] = {SYSTEM: Name("Onefold")}
        self._kinds: dict[str, kinds.Kind] = {}

    def kind(self, name: str) -> kinds.Kind:
        if name not in self._kinds:
            self._kinds[name] = kinds.named(self._tx, name)
        return self._kinds[name]

    def kind_of(self, id: str) -> kinds.Kind:
        """Takes a stored id, in which only an adopted row's has a colon."""
        return self.kind(id.partition(":")[0] if ":" in id else kind_of(id).name)

    def of(self, id: str) -> Name:
        if id not in self._known:
            self._known[id] = Name(short(id), id=id)
            try:
                self._known[id] = self._look_up(id) or self._known[id]
            except NotFound:
                self._known[id] = self._removed(id) or self._known[id]
        return self._known[id]

    def of_entry(self, entry: AuditEntry) -> list[Name]:
        return [self.of(id) for id in history.named_by(entry)]

    def subject(self, event_type: str | None, id: str) -> Name:
        """What an event is about. An own event's subject is any text, so it leads only to a record that exists."""
        as_given = Name(id, id=id)
        if self._caller.installation_id:
            return as_given
        if event_type and event_type not in self._own_types:
            return self.of(id)
        kind, colon, row_key = id.partition(":")
        if colon and kind in self._tables:
            source = self.kind(kind).source
            return self.of(id) if source and row_key in source.names(self._tx, [row_key]) else as_given
        is_record = re.fullmatch(_ID, id) and id.startswith(("contact_", "org_")) and self.of(id).link
        return self.of(id) if is_record else as_given

    def within(self, sentence: str, ids: Iterable[str] = ()) -> Iterator[Name]:
        """The pieces of a message, with each id in it named. A row's can look like any text, so it must be given."""
        given = (rf"(?<!\S){re.escape(id)}(?=[,.](?: |$))" for id in sorted(ids, key=len, reverse=True))
        for position, piece in enumerate(re.split(f"({'|'.join([*given, _ID])})", sentence)):
            yield self.of(piece) if position % 2 else Name(piece)

    @cached_property
    def _own_types(self) -> set[str]:
        return set(catalog.own_types(self._tx))

    @cached_property
    def _tables(self) -> list[str]:
        return [kind for kind in sources.kinds(self._tx) if kind not in KINDS]

    def _look_up(self, id: str) -> Name | None:
        tx = self._tx
        if self._caller.installation_id and not (re.fullmatch(_ID, id) and id.startswith(_OF_AN_INSTALLATION)):
            return None
        if isinstance(table := self.kind_of(id), kinds.TableKind):
            row_key = public_id(table.name, id)
            return Name(table.name_now(row_key), table.link(row_key))
        if not re.fullmatch(_ID, id) and id in self._own_types:
            return Name(id, url("show_event_type", type=id))
        if not re.fullmatch(_ID, id):  # Adopting a table has the kind's name as its subject.
            return Name(id, url("list_tables") if id in sources.kinds(tx) else None, id)
        match prefix := id.partition("_")[0]:
            case "contact" | "org":
                record = reads.get(tx, kind_of(id), id)
                link = url("show_record", record["id"])
                if record["id"] == id:
                    return Name(kinds.name_of(record), link)
                # An absorbed id must not take its survivor's name, or "A was merged into B" would read "B into B".
                return self._kept(id, "absorbed", link) or Name(short(id), link, id)
            case "key":
                name = actors.names(tx, [id]).get(id)
                return Name(name) if name else None
            case "ws":
                return Name("Workspace")
            case "import":
                return Name(imports.get(tx, id).filename, url("show_import", id))
            case "integration":
                return Name(manifests.get_integration(tx, id).name, url("list_integrations"))
            case "installation":
                integration = self.of(installations.get_installation(tx, id).integration_id)
                page = url("list_connections") if self._caller.installation_id else url("show_installation", id)
                return Name(integration.text, page)
            case "connection":
                to = connections.get_connection(tx, id)
                return Name(
                    connections.display_name(to.name, to.kind, to.url, to.event_bus_arn), url("show_connection", id)
                )
            case "subscription":
                found = store.get(tx, "subscription", id)  # A name needs no count of what it has missed.
                text = f"{found['event_type']} → {self.of(found['connection_id']).text}"
                return Name(text, url("show_subscription", id))
        return Name(short(id), url(_PAGES[prefix], id), id) if prefix in _PAGES else None

    def _removed(self, id: str) -> Name | None:
        if self._caller.installation_id:  # What it cannot find may be another installation's.
            return None
        if not id.startswith(("contact_", "org_")):
            return self._kept(id, "removed")
        link = url("show_record", id) if deletion.entry_of(self._tx, kind_of(id), id) else None
        return self._kept(id, "deleted", link) or Name(short(id), link, id)

    def _kept(self, id: str, fate: str, link: str | None = None) -> Name | None:
        name = history.names_of(self._tx, [id]).get(id)
        return Name(f"{name} ({fate})", link) if name else None
