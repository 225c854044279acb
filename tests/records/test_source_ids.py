"""`SOURCE:ID` in place of a record's id, and the two spellings of a Salesforce id."""

from urllib.parse import quote

import pytest

from onefold import checks
from onefold.records import salesforce_ids
from tests.console.support import Console
from tests.imports.support import Importer, counts
from tests.support import merges

SHORT, LONG = "001A0000006Vm9r", "001A0000006Vm9rIAC"


def ids(*pairs):
    return {"external_ids": [dict(zip(("source", "id"), pair.split(":", 1), strict=True)) for pair in pairs]}


@pytest.mark.parametrize("id", ["101", "urn:uuid:7/8 é", "x" * 400])
def test_a_path_takes_it(api, stranger, id):
    ann = api.contact(**ids(f"HubSpot:{id}"))
    path = f"/contacts/{quote(f'hubspot:{id}', safe='')}"
    assert api.get(path) == ann
    assert api.post(f"{path}/notes", {"text": "Called"})["record_id"] == ann["id"]
    assert api.patch(path, {"job_title": "Mate"})["id"] == ann["id"]
    stranger.get(path, expect=404)
    api.get(path.replace("contacts", "organizations"), expect=404)
    assert api.post(f"{path}/erase")["erased_ids"] == [ann["id"]]


def test_links_and_queries_take_it(api):
    firm = api.organization(**ids("crm:1"))
    branch, ann = api.organization(parent_id="crm:1"), api.contact(organizations=[{"id": "crm:1"}], **ids("crm:2"))
    assert branch["parent_id"] == ann["organizations"][0]["id"] == firm["id"]
    assert api.items("/contacts", organization_id="crm:1") == [ann]
    assert api.items("/organizations", parent_id="crm:1") == [branch]
    assert [entry["subject_id"] for entry in api.items("/audit", subject_id="crm:2")] == [ann["id"]]
    assert "there is no organization crm:2" in api.post("/organizations", {"parent_id": "crm:2"}, expect=422)["detail"]
    assert Console(api.runtime, api.key).get("/console/records?q=crm:2").address.endswith(ann["id"])


def test_merges_and_decisions_take_it(api):
    ann, twin, other, _ = (api.contact(job_title=f"Job {n}", **ids(f"crm:{n}")) for n in range(1, 5))
    api.post("/not-duplicates", {"record_ids": ["crm:1", "crm:3"]})
    assert api.items("/not-duplicates", record_id="crm:3")[0]["record_ids"] == [ann["id"], other["id"]]
    overlapping = [merges.group("crm:1", "crm:2"), merges.group("crm:4", twin)]
    assert "already in another group" in api.post("/merge-batches", {"groups": overlapping}, expect=422)["detail"]

    plan = merges.plan(api, "crm:1", "crm:2", choices={"job_title": "crm:2"})
    assert (plan["absorbed_ids"], plan["result"]["job_title"]) == ([twin["id"]], "Job 2")
    plan = api.post(f"/merge-plans/{plan['id']}/refresh", {"choices": {"job_title": "crm:1"}})
    assert plan["choices"] == {"job_title": ann["id"]}
    merges.execute(api, plan)
    assert "crm:1 and crm:2 are already one contact" in merges.plan(api, "crm:1", "crm:2", expect=422)["detail"]
    assert merges.plan(api, "crm:2", "crm:4")["survivor_id"] == ann["id"]
    assert "SOURCE:1" in merges.plan(api, "1", "4", expect=422)["detail"]


def test_an_absorbed_records_id_cannot_delete_or_overwrite_the_survivor(api):
    ann = merges.merge(api, api.contact(**ids("crm:1")), api.contact(**ids("crm:2")))
    assert api.get("/contacts/crm:2") == ann
    assert api.delete("/contacts/crm:2", expect=409)["merged_into"] == ann["id"]
    api.patch("/contacts/crm:2", {"job_title": "Mate"}, expect=409)
    api.delete("/contacts/crm:1")


def test_an_id_that_could_mean_two_records_is_refused(api):
    firms = [api.organization(**ids(f"crm:{n}")) for n in (1, 2, 3)]
    people = [api.contact(**ids(f"crm:{n}")) for n in (1, 2)]
    assert merges.plan(api, "crm:1", "crm:2", expect=409)["code"] == "ambiguous_id"
    assert merges.plan(api, "crm:1", "crm:3")["survivor_id"] == firms[0]["id"]
    assert merges.plan(api, "crm:1", people[1])["survivor_id"] == people[0]["id"]
    assert api.post("/merge-plans", merges.group("crm:1", "crm:2") | {"kind": "contact"})["kind"] == "contact"
    second = api.contact(**ids("crm:1"))
    assert second["id"] in api.delete("/contacts/crm:1", expect=409)["detail"]


def test_only_a_true_long_form_is_shortened():
    assert salesforce_ids.long_form(SHORT) == LONG
    assert salesforce_ids.short_form(LONG) == SHORT
    for other in f"{SHORT}IAA", "554023000000235011", SHORT:
        assert salesforce_ids.short_form(other) == other


def test_both_spellings_are_one_id_and_letter_case_still_counts(api):
    importer = Importer(api)
    importer.run(f"Account ID,Account Name\n{SHORT},Fjordlys\n", source="sf", kind="organization")
    importer.run(f"Id,Last Name\n{SHORT},Lee\n{SHORT.lower()},Ng\n", source="sf")
    assert importer.run(f"Id,Last Name,AccountId\n{LONG},Lee,{LONG}\n", source="sf") == counts(updated=1)
    lee = api.get(f"/contacts/sf:{LONG}")
    assert (lee["last_name"], len(lee["organizations"])) == ("Lee", 1)
    assert lee["external_ids"] == [{"source": "sf", "id": SHORT}]
    assert api.items("/contacts", source="sf", external_id=LONG) == [lee]


def test_a_long_id_that_an_earlier_release_hashed_is_still_found(api, runtime, monkeypatch):
    importer = Importer(api)
    with monkeypatch.context() as earlier:
        earlier.setattr(salesforce_ids, "short_form", str)
        importer.run(f"Id,Last Name,Title\n{LONG},Lee,Mate\n", source="sf")
    lee = api.patch(f"/contacts/sf:{SHORT}", {"job_title": "Captain"})
    for id, city in (LONG, "Oslo"), (SHORT, "Bergen"), (LONG, "Oslo"):
        assert importer.run(f"Id,Last Name,Title,City\n{id},Lee,Mate,{city}\n", source="sf") == counts(updated=1)
    assert api.get(f"/contacts/sf:{LONG}")["job_title"] == "Captain"
    api.delete(f"/contacts/{lee['id']}")
    assert checks.run(runtime) == []
