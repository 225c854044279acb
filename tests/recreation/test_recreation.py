"""Recreating an absorbed record after a wrong merge."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from onefold import checks
from onefold.console.routing import url
from onefold.recreation import writing
from onefold.recreation.models import RecreationApproval
from tests.console.sample_workspace import scanned
from tests.console.support import Console
from tests.imports.support import Importer, counts
from tests.support import merges
from tests.support.merges import id_of, member, path_of, read
from tests.support.races import wait_until
from tests.support.tables import subscribe


def plan(api, absorbed, expect=200):
    return api.post("/recreations/plan", {"absorbed_id": id_of(absorbed)}, expect=expect)


def approval(planned):
    return {name: planned[name] for name in ("absorbed_id", "fingerprint")}


def recreate(api, absorbed):
    return read(api, api.post("/recreations", approval(plan(api, absorbed)), expect=201))


def fields(record):
    return {name: value for name, value in record.items() if name not in ("id", "version", "created_at", "updated_at")}


def notes(api, record):
    return sorted(note["text"] for note in api.items(f"{path_of(record)}/notes"))


def person(api, name, **more):
    ids = [{"source": "crm", "id": name}]
    record = api.contact(first_name=name, emails=[f"{name}@example.org"], external_ids=ids, **more)
    api.post(f"{path_of(record)}/notes", {"text": name})
    return record


def test_both_records_are_as_before_and_the_merge_stays(api, runtime):
    firm, club = api.organization(), api.organization()
    father = person(api, "senior", phones=["+1 207 555 0110"], organizations=[{"id": firm["id"]}], custom={"Tax": 1})
    son = person(
        api,
        "junior",
        phones=["(207) 555-0110", "+1 207 555 0199"],
        organizations=[{"id": firm["id"], "role": "Intern"}, {"id": club["id"]}],
        job_title="Mate",
        tags=["new"],
        custom={"Tax": 2, "Shoe": 0},
    )
    task = api.post(f"{path_of(son)}/tasks", {"title": "Call"})
    stranger = api.contact()
    api.post("/not-duplicates", {"record_ids": [son["id"], stranger["id"]]})
    merge = merges.execute(api, merges.plan(api, father, son, choices={"custom.Tax": son}))
    api.post(f"{path_of(son)}/notes", {"text": "later"})

    assert plan(api, "crm:junior")["moves"] == {"notes": 1, "tasks": 1}
    new = recreate(api, "crm:junior")
    assert (fields(new), fields(read(api, father))) == (fields(son), fields(father))
    assert (notes(api, new), notes(api, father)) == (["junior"], ["later", "senior"])
    assert api.get(f"{path_of(new)}/tasks/{task['id']}")
    assert (read(api, son)["id"], api.get("/contacts/crm:junior")["id"]) == (father["id"], new["id"])
    assert api.get(f"/merges/{merge['id']}")["status"] == "succeeded"
    apart = {id for pair in api.items("/not-duplicates", record_id=new["id"]) for id in pair["record_ids"]}
    assert apart == {new["id"], father["id"], stranger["id"]}
    history = {entry["action"] for entry in api.items(f"{path_of(new)}/history")}
    assert history == {"contact.created", "contact.recreated", "note.moved", "task.moved"}
    assert plan(api, son, expect=409)["recreated_as"] == new["id"]
    assert checks.run(runtime) == []


def test_later_changes_stay_and_the_plan_says_what_does_not_come_back(api, sql):
    firm = api.organization()
    ann, bob = person(api, "ann"), person(api, "bob", job_title="Mate", organizations=[{"id": firm["id"]}])
    sql("CREATE TABLE orders (buyer text REFERENCES onefold.contacts)")
    sql("INSERT INTO orders VALUES (%s)", bob["id"])
    merges.merge(api, ann, bob)
    seen = plan(api, bob)
    api.delete(path_of(firm))
    api.patch(path_of(ann), {"job_title": "Captain", "email_opt_out": True, "external_ids": []})
    assert api.post("/recreations", approval(seen), expect=409)["code"] == "stale"

    lost = " ".join(plan(api, "crm:bob")["cannot_bring_back"])
    assert all(words in lost for words in ("after the merge", "crm:bob", "deleted", "orders", "opt-out"))
    new, ann = recreate(api, bob), read(api, ann)
    assert (new["job_title"], new["external_ids"], new["organizations"]) == ("Mate", [], [])
    assert (ann["job_title"], ann["email_opt_out"], new["email_opt_out"]) == ("Captain", True, True)


@pytest.mark.parametrize("seed", [0, 2, 58, 137])
def test_any_merges_can_be_taken_apart_in_any_order(api, seed):
    chance = random.Random(seed)
    people = [person(api, name, custom={name: 1}) for name in "abcde"]
    live, absorbed = people[:], []
    while len(live) > 1:
        survivor, *rest = chance.sample(live, chance.randint(2, min(3, len(live))))
        merges.merge(api, survivor, *rest, choices={"first_name": chance.choice([survivor, *rest])})
        live, absorbed = [each for each in live if each not in rest], absorbed + rest
    for number, each in enumerate(chance.sample(absorbed, len(absorbed))):
        new = recreate(api, f"crm:{each['first_name']}")
        if number == seed % 4:  # The same mistake is made again, and mended again.
            merges.merge(api, live[0], new, choices={"first_name": new})
            again = new
    recreate(api, again)
    for each in people:
        today = api.get(f"/contacts/crm:{each['first_name']}")
        assert (fields(today), notes(api, today)) == (fields(each), [each["first_name"]])


@pytest.mark.parametrize("third", [False, True])
def test_an_organization_takes_back_its_members_and_children(api, runtime, third):
    wrong, other = api.organization(name="Wrong"), api.organization(name="Other")
    kept = api.organization(name="Kept", parent_id=wrong["id"])
    branch = api.organization(parent_id=wrong["id"])
    own, both = member(api, (wrong, "Mate")), member(api, (kept, "Chair"), (wrong, "Cook"))
    theirs = member(api, (other if third else kept, "Guest"))
    merges.merge(api, kept, wrong, *[other] * third)

    new = recreate(api, wrong)
    roles = [{link["id"]: link["role"] for link in read(api, each)["organizations"]} for each in (own, both, theirs)]
    assert roles == [{new["id"]: "Mate"}, {kept["id"]: "Chair", new["id"]: "Cook"}, {kept["id"]: "Guest"}]
    assert [read(api, each)["parent_id"] for each in (branch, kept, new)] == [new["id"], new["id"], None]
    assert checks.run(runtime) == []


@pytest.mark.parametrize("id_column", ["ID", "Shoe size"])
def test_later_imports_reach_the_new_record_and_no_scan_groups_the_two(api, id_column):
    def file(title):
        return f"""{id_column},Name,Email,Job Title,Create Date
            1,Ingrid Halvorsen,ingrid@example.org,Captain,2024-01-01
            2,Ingrid Halvorsen,ingrid.h@example.org,{title},2020-01-01"""

    importer = Importer(api)
    importer.run(file("Mate"), source="crm")
    first, second = importer.contacts()
    merges.merge(api, first, second)
    importer.run(file("Cook"), source="crm")
    new = recreate(api, second)
    api.put("/survivorship-rules", {"contact": {"job_title": "oldest"}})
    assert merges.plan(api, first, new)["result"]["job_title"] == "Mate"
    assert importer.run(file("Cook"), source="crm") == counts(updated=1, unchanged=1)
    assert [each["job_title"] for each in importer.contacts()] == ["Captain", "Cook"]
    assert scanned(api) == []


def test_imported_notes_come_back_and_syncs_keep_the_two_apart(api):
    importer, people = Importer(api), "ID,Name,Email\n1,Ann Lee,ann@example.org\n2,Bob Lee,bob@example.org\n"
    importer.run(people, source="crm")
    importer.run("record_id,text\ncrm:1,Hers\ncrm:2,His\n", kind="note", source="crm")
    ann = merges.merge(api, api.get("/contacts/crm:1"), "crm:2")
    importer.run(people, source="crm", sync=True)
    bob = recreate(api, "crm:2")
    importer.run(people.replace("bob@", "robert@"), source="crm", sync=True)
    assert [each["emails"] for each in importer.contacts()] == [["ann@example.org"], ["robert@example.org"]]
    assert (notes(api, ann), notes(api, bob)) == (["Hers"], ["His"])


def test_erasing_the_new_contact_reaches_its_earlier_copies(api, sql):
    subscribe(api, "contact.updated")
    ann, bob = person(api, "ann"), person(api, "bobbington", job_title="Bobbington's mate")
    merges.merge(api, ann, bob)
    merges.merge(api, ann, api.contact())
    api.post(f"{path_of(recreate(api, bob))}/erase")
    assert merges.tables_holding(sql, "obbington") == set()
    assert fields(read(api, ann)) == fields(ann)
    assert Importer(api).run("Email,Job Title\nann@example.org,Cook\n") == counts(updated=1)


def test_what_cannot_be_recreated_is_refused(api, stranger):
    ann, bob, eve, kim = (person(api, name) for name in ("ann", "bob", "eve", "kim"))
    merges.merge(api, ann, bob)
    merges.merge(api, eve, kim)
    assert plan(api, "crm:ann", expect=409)["code"] == "not_absorbed"
    plan(stranger, bob, expect=404)
    api.post(f"{path_of(ann)}/erase")
    api.delete(path_of(eve))
    assert [plan(api, each, expect=409)["code"] for each in (bob, kim)] == ["erased", "deleted"]


def test_of_two_at_once_only_one_makes_a_record(api, transaction, sql):
    ann, bob = person(api, "ann"), person(api, "bob")
    merges.merge(api, ann, bob)
    approved = approval(plan(api, bob))
    with ThreadPoolExecutor() as threads, transaction() as tx:
        writing.recreate(tx, RecreationApproval(**approved))
        second = threads.submit(api.post, "/recreations", approved, expect=409)
        wait_until(lambda: sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert second.result()["code"] == "recreated"
    assert len(api.items("/contacts")) == 2


def test_in_the_console(api):
    ann, bob = person(api, "ann"), person(api, "bob")
    merges.merge(api, ann, bob)
    console, address = Console(api.runtime, api.key), url("show_recreation", bob["id"])
    assert address in console.get(url("show_record", ann["id"])).html
    assert "bob @example.org" in console.submit(console.get(address), address).text
    assert read(api, ann)["emails"] == ann["emails"]
    assert "already been recreated" in console.get(address).text
