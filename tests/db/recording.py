"""Records a release: a backup with one of everything and with work in flight, and what to expect of it."""

import json
import re
from unittest.mock import patch

from onefold.api.routes import all_endpoints
from onefold.imports.jobs import turn
from onefold.imports.jobs import worker as importing
from onefold.merges.workflow import tasks
from onefold.runtime import Deadline
from onefold.workspaces.service import create_workspace
from onefold_cli.host import backups
from onefold_cli.host.folder import DataFolder
from tests.support import merges
from tests.support.api import Api
from tests.support.receivers import Receiver, reply
from tests.support.samples import PERSON, Samples
from tests.support.subscribers import Subscriber, deliver, run_routing

NOT_STORED = re.compile(r"/v1/event-types.*|.*>/duplicates")  # The code works these out afresh.
IMPORTED_ROWS = 40


def record(runtime, sql, data, target):
    """Writes the backup to `target`, and the rest beside it as JSON. `data` is the server's folder."""
    with Receiver(reply(500)) as receiver:
        busy = Api(runtime, create_workspace(runtime, "Busy").key)
        in_flight = _with_a_retry_and_a_half_read_queue(busy, receiver)
    release = _one_of_everything(runtime)
    release["in_flight"] = in_flight | _with_unfinished_jobs(busy, sql)
    folder = DataFolder(data)
    folder.secret_key.write_text("a key for tests")
    backups.back_up(folder, runtime.settings.database_url, target)
    target.with_suffix(".json").write_text(json.dumps(release) + "\n")


def _one_of_everything(runtime):
    """With a delivery waiting and a merge queued, and what the API says about it all."""
    with Receiver() as receiver:
        samples = Samples(runtime, receiver)
        api = samples.api
        requests = [samples.request(each) for each in all_endpoints() if each.method == "GET"]
        api.post(f"/imports/{samples.upload}/run")
        importing.work(runtime, Deadline(60))
        api.delete(f"/subscriptions/{samples.subscription}")
        webhook = Subscriber(api, receiver.url, "contact.merged").connection
        custom = {"big": 2**70, "float": 1e30, "text": "Zoë"}
        merges.merge(api, api.contact(**PERSON, custom=custom), api.contact(email_opt_out=True))
        queued = merges.submit(api, api.post("/merge-plans", samples.new_group()))
        run_routing(runtime)
    replies = {each.target: each.send(api) for each in requests if not NOT_STORED.fullmatch(each.endpoint.path)}
    return {
        "now": runtime.clock().isoformat(),
        "key": api.key,
        "webhook": {name: webhook[name] for name in ("id", "secret")},
        "queued_merge": queued["id"],
        "answers": {target: reply.json for target, reply in replies.items() if reply.status == 200},
    }


def _with_a_retry_and_a_half_read_queue(api, receiver):
    webhook, puller = Subscriber(api, receiver.url), Subscriber(api)
    first, _ = api.contact(first_name="Ingrid"), api.contact(first_name="Olav")
    deliver(api.runtime)
    puller.acknowledge(puller.pull(limit=1)["cursor"])
    assert webhook.statuses() == ["retrying"] * 2
    return {
        "key": api.key,
        "webhook": {name: webhook.connection[name] for name in ("id", "secret")},
        "puller": {name: puller.connection[name] for name in ("id", "key")},
        "acknowledged": [first["id"]],
    }


def _with_unfinished_jobs(api, sql):
    """Half a batch, half an import, a queued scan, an approved plan, and the unrouted events of all that."""
    pairs = [(api.contact(first_name="Ada"), api.contact(job_title="Analyst")) for _ in range(4)]
    sql("CREATE TABLE public.visits (id serial PRIMARY KEY, visitor text)")
    sql("SELECT onefold.register_column('public.visits', 'visitor', 'contact')")
    sql("INSERT INTO public.visits (visitor) SELECT unnest(%s::text[])", [absorbed["id"] for _, absorbed in pairs])
    approved = merges.approve(api, merges.plan(api, *pairs[0]))
    batch = api.post("/merge-batches", {"groups": [merges.group(*pair) for pair in pairs[1:]]})
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    tasks.execute(api.runtime, f"{batch['id']}-1", Deadline(60))  # Too little time to start a second merge.
    assert api.get(f"/merge-batches/{batch['id']}")["totals"]["succeeded"] == 1

    file = "".join(["Last Name,Email\n", *(f"Row {n},row{n}@example.com\n" for n in range(IMPORTED_ROWS))]).encode()
    upload = f"/imports/{api.post('/imports', {'filename': 'people.csv', 'size': len(file)})['id']}"
    api.put(f"{upload}/parts/1", file)
    api.post(f"{upload}/run")
    sql("""CREATE FUNCTION public.crash() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE admin_shutdown; END';
           CREATE TRIGGER crash BEFORE INSERT ON onefold.contacts
           FOR EACH ROW WHEN (new.last_name = 'Row 25') EXECUTE FUNCTION public.crash()""")
    with patch.object(turn, "BATCH_ROWS", 10):
        importing.work(api.runtime, Deadline(60))
    sql("DROP FUNCTION public.crash CASCADE")
    half = api.get(upload)
    assert (half["status"], 0 < half["counts"]["created"] < IMPORTED_ROWS) == ("running", True)

    return {
        "approved_plan": {name: approved[name] for name in ("id", "fingerprint")},
        "batch": batch["id"],
        "import": half["id"],
        "scan": api.post("/duplicate-scans", {})["id"],
        "pairs": [[record["id"] for record in pair] for pair in pairs],
    }
