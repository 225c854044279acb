"""What must hold once the faults are over and the work is done. Each check yields the ways in which it does not."""

import re
from collections import Counter, defaultdict
from itertools import chain

from tests.faults.invoices import INVOICE_CHANGED
from tests.faults.mirrors import ABOUT_THE_CHANGE, NarrowedMirror, copy_from, entries_of

MARK = r'[{(,"](m[0-9]+)(?=[}),"])'  # A whole value in JSON, in an array, or in the text of a row.
ALWAYS_SENT = ("id", "version", "erased", "merged_into", *ABOUT_THE_CHANGE)
SENDING_SECONDS = 2  # A request that was under way at an erasure may bear a time this much later.


def problems(site, ledger, mirrors):
    api = site.server.api
    records = {each["id"]: each for kind in ("contacts", "organizations") for each in api.items(f"/v1/{kind}")}
    aliases = dict(site.rows("SELECT id, record_id FROM onefold.aliases"))
    tags = [(tag, id) for id, record in records.items() for tag in record["tags"]]
    notes = site.rows("SELECT text, coalesce(contact_id, organization_id) FROM onefold.notes")

    yield from broken_invariants(site)
    yield from misplaced(ledger.tags, tags, aliases, ledger.deleted)
    yield from misplaced(ledger.notes, notes, aliases, ledger.deleted)
    yield from (f"{id} was deleted, and is still there" for id in ledger.deleted & records.keys())
    yield from unsound_merges(site, ledger, aliases)
    yield from unsound_imports(site, ledger, records)
    requests = [request for name in ("webhook", "ordered", "batched", "narrowed") for request in mirrors[name].requests]
    yield from traces_of_the_erased(site, erased_marks(ledger, aliases), requests)
    yield from unsound_deliveries(site, ledger, mirrors, records)


def unsound_deliveries(site, ledger, mirrors, records):
    invoices = dict(site.rows("SELECT id, to_jsonb(invoices) FROM invoices"))
    payments = {mark for (mark,) in site.rows("SELECT mark FROM payments")}
    yield from (f"{mark} was committed, and is gone" for mark in ledger.published - payments)
    for name in "webhook", "ordered", "batched", "pull":
        events = mirrors[name].taken()
        yield from missed_events(site, name, events)
        yield from wrong_payments(name, events, payments)
        yield from differences(name, copy_from(events), records | invoices)
    for name in "ordered", "batched":
        yield from out_of_order(name, mirrors[name].requests)
    yield from differences("late", copy_from(mirrors["late"].taken()), records)
    yield from wrongly_filtered(mirrors["filtered"])

    narrowed = mirrors["narrowed"]
    yield from ungranted(narrowed.requests, narrowed.narrowed_at)
    yield from wrong_payments("narrowed", narrowed.taken(), payments)
    yield from differences("narrowed", granted_part(copy_from(narrowed.taken())), granted_part(records | invoices))


def broken_invariants(site):
    check = site.machine.start("check", "--data", site.server.data)
    printed = "".join(check.communicate())
    if check.returncode:
        yield f"onefold check failed: {printed}"


def misplaced(acknowledged, found, aliases, deleted):
    """Each mark is on just the record that its own leads to, or went when that was deleted."""
    places = defaultdict(list)
    for mark, id in found:
        places[mark].append(id)
    for mark, id in acknowledged.items():
        home = aliases.get(id, id)
        if places[mark] != ([] if home in deleted else [home]):
            yield f"{mark} was acknowledged on {id}, which leads to {home}, and is on {places[mark]}"


def unsound_merges(site, ledger, aliases):
    """A merge may fail, but then it absorbs nothing."""
    statuses = dict(site.rows("SELECT id, status::text FROM onefold.merges"))
    absorbing = {id for (id,) in site.rows("SELECT merge_id FROM onefold.aliases")}
    for id, status in statuses.items():
        if status != ("succeeded" if id in absorbing else "failed"):
            yield f"{id} is {status}, and absorbed {'records' if id in absorbing else 'nothing'}"
    for id, records in ledger.merges.items():
        if id not in statuses:
            yield f"{id} was accepted, and is gone"
        elif statuses[id] == "succeeded" and len({aliases.get(each, each) for each in records}) > 1:
            yield f"{id} succeeded, and its records are still apart"
    finished = {id for (id,) in site.rows("SELECT id FROM onefold.merge_batches WHERE status = 'finished'")}
    yield from (f"{id} was accepted, and has not finished" for id in ledger.batches - finished)


def unsound_imports(site, ledger, records):
    created = dict(site.rows("SELECT id, created FROM onefold.imports WHERE status = 'succeeded'"))
    holders = Counter(email for record in records.values() for email in record.get("emails", ()))
    for id, emails in ledger.imports.items():
        if created.get(id) != len(emails):
            yield f"{id} has {len(emails)} rows, and created {created.get(id)} records"
        yield from (f"{email} was imported {holders[email]} times" for email in emails if holders[email] != 1)


def erased_marks(ledger, aliases):
    """The marks of erased contacts and of all that they absorbed, each with the time of its erasure."""
    homes = {mark: aliases.get(id, id) for mark, id in (ledger.tags | ledger.notes).items()}
    return {mark: ledger.erased[home] for mark, home in homes.items() if home in ledger.erased}


def traces_of_the_erased(site, marks, requests):
    """No table holds such a mark, and no webhook that was signed after the erasure does."""
    for (table,) in site.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'onefold'"):
        found = site.rows(f"SELECT DISTINCT (regexp_matches(t::text, '{MARK}', 'g'))[1] FROM onefold.{table} t")
        yield from (f"{mark} was erased, and is still in {table}" for (mark,) in found if mark in marks)
    for request in requests:
        sent_at = int(request.headers["webhook-timestamp"])
        for mark in marks.keys() & re.findall(MARK, request.body.decode()):
            if sent_at > marks[mark] + SENDING_SECONDS:
                yield f"{mark} was sent {sent_at - marks[mark]:.0f} s after its erasure"


def wrongly_filtered(mirror):
    taken = {event["data"]["id"] for event in mirror.taken()}
    yield from (f"{id} met the filter of its time, and was not delivered" for id in mirror.expected - taken)
    yield from (f"{id} did not meet the filter of its time, and was delivered" for id in taken - mirror.expected)


def missed_events(site, name, events):
    [(made,)] = site.rows("SELECT count(*) FROM onefold.events WHERE NOT snapshot")
    if len(events) != made:
        yield f"The {name} mirror took {len(events)} of {made} events"


def wrong_payments(name, events, committed):
    arrived = {event["data"]["payment"] for event in events if event["type"] == INVOICE_CHANGED}
    yield from (f"{mark} did not commit, and reached the {name} mirror" for mark in arrived - committed)
    yield from (f"{mark} committed, and did not reach the {name} mirror" for mark in committed - arrived)


def out_of_order(name, requests):
    """Refused requests count too. Only a subject's last delivery may come again, and a batch holds one of a subject."""
    last, seen = {}, set()
    for entries in map(entries_of, requests):
        if len({entry["data"]["id"] for entry in entries}) < len(entries):
            yield f"A request to the {name} mirror held one subject twice"
        for entry in entries:
            subject, version = entry["data"]["id"], entry["data"]["version"]
            last_id, last_version = last.get(subject, (None, 0))
            if entry["id"] != last_id and (entry["id"] in seen or version < last_version):
                yield f"The {name} mirror got version {version} of {subject} after version {last_version}"
            last[subject] = entry["id"], version
            seen.add(entry["id"])


def ungranted(requests, narrowed_at):
    """Neither a field's value nor the news that it changed. The withdrawn field was granted until `narrowed_at`."""
    granted = {*ALWAYS_SENT, *chain(*NarrowedMirror.GRANTED.values())}
    for request in requests:
        is_earlier = int(request.headers["webhook-timestamp"]) <= narrowed_at
        for entry in entries_of(request):
            fields = {*entry["data"], *entry["data"].get("changed_fields", ())} - granted
            for field in sorted(fields - ({NarrowedMirror.WITHDRAWN} if is_earlier else set())):
                yield f"{field} of {entry['data']['id']} was sent, and was not granted"


def granted_part(records):
    """Without versions, since a change to other fields raises a version and makes no delivery."""
    return {id: (record.get("tags"), record.get("payment")) for id, record in records.items()}


def differences(name, copy, records):
    for id in sorted(copy.keys() | records.keys()):
        if copy.get(id) != records.get(id):
            yield f"The {name} mirror has {copy.get(id)}, and the database {records.get(id)}"
