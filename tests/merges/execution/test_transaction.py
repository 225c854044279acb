"""What a successful merge keeps, moves and records."""

import psycopg
import pytest

from tests.support.events import events
from tests.support.kinds import for_either_kind
from tests.support.merges import approve, execute, member, merge, path_of, plan, read


@pytest.mark.parametrize("kind", ["contacts", "organizations"])
def test_notes_tasks_and_history_move(api, kind):
    name = {"last_name" if kind == "contacts" else "name": "Berg"}
    survivor, other = (api.post(f"/{kind}", name) for _ in range(2))
    note = api.post(f"{path_of(other)}/notes", {"text": "Met at the fair"})
    task = api.post(f"{path_of(other)}/tasks", {"title": "Call"})
    history = api.items(f"{path_of(other)}/history")

    assert execute(api, plan(api, survivor, other))["outcome"]["moved"] == {"notes": 1, "tasks": 1}

    assert api.items(f"{path_of(survivor)}/notes") == [note | {"record_id": survivor["id"]}]
    assert api.items(f"{path_of(survivor)}/tasks") == [task | {"record_id": survivor["id"]}]
    assert all(entry in api.items(f"{path_of(survivor)}/history") for entry in history)


def test_the_histories_of_merged_records_come_in_order_through_any_pages(api, pair):
    for record in pair * 3:
        api.post(f"{path_of(record)}/notes", {"text": "Hello"})
    merge(api, *pair)
    ids = {record["id"] for record in pair}
    expected = [entry for entry in api.items("/audit") if entry["subject_id"] in ids]
    assert api.items(f"{path_of(pair[0])}/history", limit=2) == expected


def test_a_shared_membership_takes_the_role_that_only_the_absorbed_link_has(api):
    organization = api.organization(name="Fjordlys")
    survivor, other = member(api, (organization, None)), member(api, (organization, "Buyer"))
    assert merge(api, survivor, other)["organizations"] == [{"id": organization["id"], "role": "Buyer"}]


def test_a_role_that_gives_way_to_another_is_shown_as_dropped(api):
    organization = api.organization(name="Fjordlys")
    records = [member(api, (organization, role)) for role in ("Owner", "Buyer", "Owner", None)]
    assert plan(api, *records)["dropped"] == [
        {"field": f"organizations.{organization['id']}.role", "record_id": records[1]["id"], "value": "Buyer"}
    ]


def test_a_role_that_is_lost_when_organizations_merge_is_shown_and_approved(api):
    firms = [api.organization() for _ in range(3)]
    contact = member(api, *zip(firms, (None, "Advisor", "Billing contact"), strict=True))
    member(api, *zip(firms, ("Owner", "Owner", None), strict=True))
    made = plan(api, *firms)
    lost = {"field": f"members.{contact['id']}.role", "record_id": firms[2]["id"], "value": "Billing contact"}
    assert made["dropped"] == [lost]

    api.patch(
        path_of(contact), {"organizations": [*contact["organizations"][:2], {"id": firms[2]["id"], "role": "CFO"}]}
    )
    assert execute(api, made)["failure"]["code"] == "stale"
    snapshot = api.get(f"/audit/{execute(api, plan(api, *firms))['outcome']['audit_id']}")["details"]
    assert "CFO" in [each["row"]["role"] for each in snapshot["dropped_rows"]]
    assert read(api, contact)["organizations"] == [{"id": firms[0]["id"], "role": "Advisor"}]


def test_of_264_links_with_one_shared_264_remain_and_no_third_partys_is_touched(api, sql):
    organizations = api.post("/organizations/batch", {"data": [{"name": str(n)} for n in range(264)]})["data"]
    survivor, other = (
        member(api, (organizations[7], "Owner")),
        member(api, *((each, "Buyer") for each in organizations)),
    )
    third = member(api, (organizations[7], "Clerk"), (organizations[8], None))
    third_rows = "SELECT ctid, xmin, * FROM onefold.memberships WHERE contact_id = %s"
    before = sql(third_rows, third["id"])

    (move,) = plan(api, survivor, other)["moves"]
    merged = merge(api, survivor, other)

    assert (move["moved"], move["collapsed"], move["collapsed_examples"][0]["role"]) == (263, 1, "Buyer")
    assert [link["role"] for link in merged["organizations"]] == ["Buyer"] * 7 + ["Owner"] + ["Buyer"] * 256
    assert (read(api, third), sql(third_rows, third["id"])) == (third, before)


def test_merging_organizations_moves_members_and_children_and_tells_of_each(api, sql):
    survivor, other, unrelated = (api.organization(name=name) for name in ("Fjordlys", "Fjordlys AS", "Kelpie"))
    child = api.organization(name="Branch", parent_id=other["id"])
    moved = member(api, (other, "Buyer"), (unrelated, "Advisor"))
    in_both = member(api, (survivor, None), (other, "Owner"))
    two_roles = member(api, (survivor, "Chair"), (other, "Clerk"))
    staying = member(api, (survivor, "Clerk"))
    earlier = len(events(sql))

    finished = execute(api, plan(api, survivor, other))

    def roles(contact):
        return {link["id"]: link["role"] for link in read(api, contact)["organizations"]}

    assert roles(moved) == {survivor["id"]: "Buyer", unrelated["id"]: "Advisor"}
    assert (roles(in_both), roles(two_roles)) == ({survivor["id"]: "Owner"}, {survivor["id"]: "Chair"})
    assert (read(api, child)["parent_id"], read(api, staying)) == (survivor["id"], staying)
    *updated, last = [event["data"] for event in events(sql, earlier) if event["type"].endswith(".updated")]
    assert last["id"] == survivor["id"]
    assert updated == [
        read(api, record) | {"changed_fields": [field], "merge_id": finished["id"]}
        for record, field in [(child, "parent_id"), *((each, "organizations") for each in (moved, in_both, two_roles))]
    ]
    dropped = api.get(f"/audit/{finished['outcome']['audit_id']}")["details"]["dropped_rows"]
    assert [each["row"]["role"] for each in dropped] == ["Owner", "Clerk"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_parent_and_its_child_merge_into_one_under_the_grandparent(api, order):
    top = api.organization(name="Top")
    parent = api.organization(name="Parent", parent_id=top["id"])
    child = api.organization(name="Child", parent_id=parent["id"])
    assert merge(api, *[parent, child][::order])["parent_id"] == top["id"]


@for_either_kind
def test_the_survivor_can_take_a_unique_value_from_an_absorbed_record(api, records, sql, pair):
    sql(f"CREATE UNIQUE INDEX ON {records.table} (job_title)")
    assert merge(api, *pair)["job_title"] == "Analyst"


def test_after_two_merges_every_old_id_leads_to_the_survivor_in_one_step(api, sql):
    a, b, c = (api.contact(first_name=name, tags=[name]) for name in "ABC")
    merge(api, b, a)
    survivor = merge(api, c, b)

    assert read(api, a) == read(api, b) == survivor
    assert {row["record_id"] for row in sql("SELECT record_id FROM onefold.aliases")} == {c["id"]}
    assert api.get(f"{path_of(a)}/aliases") == {"id": c["id"], "aliases": [a["id"], b["id"]]}
    assert sql("SELECT onefold.resolve(%s), onefold.resolve(%s) AS own", a["id"], c["id"]) == [
        {"resolve": c["id"], "own": c["id"]}
    ]
    assert api.post(f"{path_of(a)}/notes", {"text": "Late"})["record_id"] == c["id"]

    refusal = api.delete(path_of(a), expect=409)
    assert refusal["merged_into"] == c["id"]
    assert c["id"] in refusal["detail"]
    assert api.items("/contacts") == [survivor]


def test_an_edit_through_an_alias_needs_the_survivors_version(api, pair):
    ada, augusta = pair
    augusta = api.patch(path_of(augusta), {"tags": ["edited"]})
    survivor = merge(api, ada, augusta)
    for version in {}, {"version": augusta["version"]}:
        assert api.patch(path_of(augusta), {"emails": [], **version}, expect=409)["merged_into"] == ada["id"]
    assert api.patch(path_of(augusta), {"last_name": "King", "version": survivor["version"]})["id"] == ada["id"]


def test_a_new_link_to_an_absorbed_organization_lands_on_the_survivor(api):
    survivor, other = api.organization(name="A"), api.organization(name="B")
    merge(api, survivor, other)
    assert member(api, (other, "Buyer"), (survivor, None))["organizations"] == [{"id": survivor["id"], "role": "Buyer"}]
    assert api.organization(parent_id=other["id"])["parent_id"] == survivor["id"]


def test_an_alias_means_nothing_in_another_workspace(api, stranger, pair):
    merge(api, *pair)
    stranger.get(path_of(pair[1]), expect=404)
    stranger.delete(path_of(pair[1]), expect=404)
    assert pair[0]["id"] not in plan(stranger, stranger.contact(), pair[1], expect=422)["detail"]


@for_either_kind
def test_an_absorbed_id_fails_a_foreign_key(api, records, sql, pair):
    sql(f"CREATE TABLE deals (who {records.key_type} REFERENCES {records.table})")
    merge(api, *pair)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        sql("INSERT INTO deals VALUES (%s)", pair[1]["id"])


@for_either_kind
def test_the_audit_keeps_who_approved_who_executed_and_each_participant(api, pair):
    approver, executor = (api.post("/keys", {"role": "editor"}) for _ in range(2))
    finished = execute(api.with_key(executor["key"]), approve(api.with_key(approver["key"]), plan(api, *pair)))

    entry = api.get(f"/audit/{finished['outcome']['audit_id']}")
    assert (entry["action"], entry["actor"]) == ("merge.succeeded", executor["id"])
    assert entry["subject_id"].removeprefix("customer:") == pair[0]["id"]
    expected = {"approved_by": approver["id"], "executed_by": executor["id"], "participants": list(pair)}
    assert entry["details"].items() >= expected.items()


def test_the_events_tell_of_the_merge_each_deletion_and_the_change(api, sql, pair):
    ada, augusta = pair
    finished = execute(api, plan(api, *pair))
    changed = read(api, ada) | {"changed_fields": ["emails", "job_title"], "merge_id": finished["id"]}
    assert [(event["type"], event["data"]) for event in events(sql, 2)] == [
        ("contact.merged", changed | {"absorbed_ids": [augusta["id"]]}),
        ("contact.deleted", {"id": augusta["id"], "version": 2, "merged_into": ada["id"], "merge_id": finished["id"]}),
        ("contact.updated", changed),
    ]
    assert len(sql("SELECT DISTINCT correlation_id FROM onefold.events ORDER BY 1")) == 3


def test_a_survivor_that_gains_nothing_still_refuses_an_edit_meant_for_the_absorbed_record(api, sql):
    survivor, other = api.contact(tags=["a", "b"]), api.contact(tags=["a"])
    merged = merge(api, survivor, other)
    assert api.patch(path_of(other), {"version": 1, "tags": ["a", "c"]}, expect=409)["code"] == "merged"
    assert events(sql)[-1]["data"].items() >= (merged | {"version": 2, "changed_fields": []}).items()
