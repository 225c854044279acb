"""Fills a workspace with one of everything, so that every route of the console has something to show or act on."""

import json
import re
from datetime import timedelta
from urllib.parse import quote

from onefold import adoption
from onefold.console.routing import CONSOLE, url
from onefold.models import parse
from onefold.runtime import Deadline
from onefold.workers import WORKERS, worker_for
from onefold_cli.demo.command import MADE_UP_PEOPLE
from tests.imports.support import Importer
from tests.support import merges, own_events
from tests.support.edges import RecordedNudges
from tests.support.races import wait_until
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, install

PEOPLE = MADE_UP_PEOPLE.read_bytes()


def work(runtime):
    """Gives each worker a turn, unless the runtime's nudges reach a server that has workers of its own."""
    for topic in WORKERS if isinstance(runtime.nudges, RecordedNudges) else ():
        worker_for(topic)(runtime, Deadline(120))


def wait_for(api, path, condition):
    """What the path gives, once the condition holds for it."""
    return wait_until(lambda: work(api.runtime) or (condition(found := api.get(path)) and found))


def scanned(api, kind="contact"):
    scan = api.post("/duplicate-scans", {"kind": kind})
    wait_for(api, f"/duplicate-scans/{scan['id']}", lambda scan: scan["finished_at"])
    return api.get("/duplicates", kind=kind)["data"]


def merged(api, plan):
    return wait_for(api, f"/merges/{merges.submit(api, plan)['id']}", lambda merge: merge["finished_at"])


class SampleWorkspace:
    """`mark` is added to every text that a user or a receiver can choose."""

    def __init__(self, api, receiver, mark=""):
        self.api, self.mark = api, mark
        self.ids = {"keys": api.post("/keys", {"role": "reader", "name": f"Support desk{mark}"})["id"]}
        self._import()
        self._subscribe(receiver)
        self._record()
        self._merge()
        self._adopt()
        self._publish()
        self.ids["deliveries"] = wait_for(api, "/deliveries?status=dead", lambda page: page["data"])["data"][0]["id"]
        self.ids["audit"] = api.get("/audit", action="merge.succeeded")["data"][0]["id"]

    def address(self, name):
        """The route's address, with this workspace's ids in it."""
        path = CONSOLE.routes[name].path
        known = {"what": "notes", **self.ids}
        ids = [known[path.split("/")[2] if each == "id" else each] for each in re.findall(r"<(\w+)>", path)]
        since = f"{self.api.runtime.clock() - timedelta(days=1):%Y-%m-%dT%H:%M}"
        query = {
            "review_records": {"id": self.compared},
            "count_replay": {"since": since, "statuses": "dead"},
            "count_backfill": {"since": since},
            "show_subscribe": {"event_type": "contact.updated"},
            "upload_part": {"number": 1},
            "show_row": self.row,
            "show_event_type": {"type": own_events.INVOICE_PAID},
        }
        return url(name, *ids, **query.get(name, {}))

    def _import(self):
        importer = Importer(self.api)
        self._upload(importer, PEOPLE, "run")
        odd = f"Name,Email,Birthday,Shoe size{self.mark}\nAda Quill{self.mark},not an email,1990-02-03,38\n,,,41\n"
        self.ids["imports"] = self._upload(importer, odd, "preview")["id"]

    def _upload(self, importer, content, action):
        self.api.post(f"{(path := importer.upload(content))}/{action}")
        return wait_for(self.api, path, lambda upload: upload["finished_at"])

    def _subscribe(self, receiver):
        receiver.answers = [reply(410, f'{{"error": "This account is closed{self.mark}"}}'.encode())]
        filter = {"field": "last_name", "op": "ne", "value": f"Test{self.mark}"}
        hook = Subscriber(
            self.api, receiver.url, filter=filter, installation=install(self.api), name=f"Live{self.mark}"
        )
        hook.subscribe("contact.merged")
        unused = self.api.post("/integrations", {"name": f"Mailing list{self.mark}", "events": ["contact.updated"]})
        self.ids |= {
            "integrations": unused["id"],
            "installations": hook.installation["id"],
            "connections": hook.connection["id"],
            "subscriptions": hook.id,
        }

    def _record(self):
        api, mark = self.api, self.mark
        self.organization = api.organization(name=f"Tidewater Maps{mark}", domains=["tidewater.example.com"])
        self.contact = api.contact(
            first_name="Imogen",
            last_name=f"Hale{mark}",
            job_title=f"Surveyor{mark}",
            emails=["imogen@tidewater.example.com"],
            phones=["+1 207 555 0110"],
            address={"street": f"4 Wharf Lane{mark}", "city": "Portland", "country": "US"},
            organizations=[{"id": self.organization["id"], "role": f"Partner{mark}"}],
            tags=[f"customer{mark}"],
            external_ids=[{"source": f"crm{mark}", "id": f"0031{mark}"}],
            custom={f"tier{mark}": f"gold{mark}"},
        )
        path = merges.path_of(self.contact)
        self.ids |= {
            "records": self.contact["id"],
            "attached_id": api.post(f"{path}/notes", {"text": f"Prefers a call before noon.{mark}"})["id"],
            "task_id": api.post(f"{path}/tasks", {"title": f"Send the renewal{mark}", "due_on": "2030-03-01"})["id"],
        }

    def _adopt(self):
        """The browser's tests share a database, in which a kind's name can be used only once."""
        api, mark, workspace_id = self.api, self.mark, self.api.get("/workspace")["id"]
        table = f"members_{workspace_id[-6:]}"
        self.row = {"kind": f"{table}{mark}", "key": f"m/1{mark}"}
        with api.runtime.transaction(workspace_id) as tx:
            tx.run(f'CREATE TABLE {table} (code text PRIMARY KEY, email text, name text, pin text, "level{mark}" text)')
            options = {"table": table, "name": self.row["kind"], "show": [f"level{mark}"], "events": True}
            adoption.adopt(tx, parse(adoption.Options, options))
        Subscriber(api, event_type=(type := f"{self.row['kind']}.deleted"), installation=install(api, [type]))
        with api.runtime.transaction(workspace_id) as tx:
            tx.run(f"TRUNCATE {table}")
            insert = f"INSERT INTO {table} VALUES (%(key)s, 'ola@example.com', %(name)s, '1234', %(name)s)"
            tx.run(insert, key=self.row["key"], name=f"Ola Berg{mark}")
        path = f"/tables/{quote(self.row['kind'], safe='')}/rows/{quote(self.row['key'], safe='')}"
        self.ids |= {
            "hold_id": api.post(f"{path}/holds", {"reason": f"An audit{mark}"})["id"],
            "table-gaps": api.get("/attention", kind="table_gap")["data"][0]["id"],
        }

    def _publish(self):
        api, mark, type = self.api, self.mark, own_events.INVOICE_PAID
        fields = {"total": {"type": "number", "description": f"With tax{mark}"}, f"note{mark}": {"type": "string"}}
        schema = {"properties": own_events.INVOICE["properties"] | fields, "required": ["total"]}
        api.post("/event-types", {"type": type, "description": f"It was paid.{mark}", "schema": schema})
        api.patch(f"/installations/{self.ids['installations']}", {"accepted_fields": {type: [f"note{mark}"]}})
        with api.runtime.transaction(api.get("/workspace")["id"]) as tx:
            publish = "SELECT onefold.publish(%(workspace)s, %(type)s, %(subject)s, %(data)s::jsonb)"
            data = json.dumps({"total": f"ten{mark}"})
            self.ids["invalid-events"] = tx.value(publish, type=type, subject=f"inv-1{mark}", data=data)
        wait_for(api, "/attention?kind=invalid_event", lambda page: page["data"])

    def _merge(self):
        api, mark = self.api, self.mark

        def twin(**fields):
            return api.contact(first_name="Imogen", last_name=f"Hale{mark}", emails=self.contact["emails"], **fields)

        self.succeeded = merged(api, merges.plan(api, self.contact, twin(job_title=f"Trainee{mark}")))
        self.ids["recreations"] = self.succeeded["outcome"]["absorbed_ids"][0]
        other = twin(job_title="Cartographer", email_opt_out=True)
        self.compared = [self.contact["id"], other["id"]]
        stale = merges.plan(api, self.contact, other)
        api.patch(merges.path_of(other), {"job_title": f"Chief Cartographer{mark}"})
        self.ids |= {"merges": merged(api, stale)["id"], "merge-plans": stale["id"]}
        api.post(f"{merges.path_of(other)}/holds", {"reason": f"An open dispute{mark}"})

        groups = scanned(api)
        wanted = [merges.group(*group["record_ids"]) for group in groups]
        namesakes = [each["id"] for each in api.get("/contacts", q="Zhang")["data"]]
        self.ids |= {
            "duplicates": max(groups, key=lambda group: len(group["record_ids"]))["id"],
            "merge-batches": api.post("/merge-batches", {"groups": wanted})["id"],
            "not-duplicates": api.post("/not-duplicates", {"record_ids": namesakes})["data"][0]["id"],
        }
