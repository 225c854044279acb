"""Random records, merged in random groups with random choices."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.workspaces.service import create_workspace
from tests.support.api import Api
from tests.support.merges import execute, path_of, plan, read

NUMBERS = {"+47 22 12 34 56": "oslo", "+4722123456": "oslo", "+4722123456 x7": "oslo 7", "+353 1 234 5678": "dublin"}


def some(*options):
    return st.lists(st.sampled_from(options), max_size=3)


SHARED = {
    "phones": some(*NUMBERS),
    "tags": some("VIP", "vip", "Fair", "Ærlig"),
    "external_ids": some(*({"source": source, "id": id} for source in ("crm", "shop") for id in "aA")),
    "address": st.sampled_from([None, {"city": "Oslo"}, {"street": "1 Quay", "country": "IE"}]),
    "custom": st.dictionaries(st.sampled_from("xyz"), st.sampled_from([None, 0, 1, False, "", "text", [0], 2**64])),
}
CONTACTS = st.fixed_dictionaries(
    SHARED
    | {
        "first_name": st.sampled_from([None, "Ada", "Augusta"]),
        "emails": some("a@example.com", "A@example.com", "b@example.com", "c@example.com"),
        "email_opt_out": st.booleans(),
    }
)
ORGANIZATIONS = st.fixed_dictionaries(SHARED | {"name": st.sampled_from([None, "Fjordlys", "Kelpie"])})


def facts(api, record):
    """Everything about a record that no merge may lose."""
    return {
        *record.get("emails", ()),
        *(NUMBERS[phone] for phone in record["phones"]),
        *(tag.lower() for tag in record["tags"]),
        *(tuple(each.values()) for each in record["external_ids"]),
        *(read(api, link)["id"] for link in record.get("organizations", ())),
        *["opted out"] * record.get("email_opt_out", False),
    }


@settings(max_examples=25)
@given(st.lists(CONTACTS, min_size=3, max_size=6), st.lists(ORGANIZATIONS, min_size=3, max_size=4), st.randoms())
def test_each_result_equals_its_preview_and_nothing_is_lost(runtime, sql, contacts, organizations, random):
    workspace = create_workspace(runtime, "Random")
    api = Api(runtime, workspace.key)
    firms = []
    for fields in organizations:
        firms.append(api.organization(**fields, parent_id=random.choice([None, *(firm["id"] for firm in firms)])))
    links = [{"id": firm["id"], "role": role} for firm in firms for role in (None, "Buyer")]
    people = [api.contact(**fields, organizations=random.sample(links, 2)) for fields in contacts]
    attached = [
        (record, rows, api.post(f"{path_of(record)}/{rows}", {field: "Kept"})["id"])
        for record in random.choices(firms + people, k=4)
        for rows, field in (("notes", "text"), ("tasks", "title"))
    ]

    for _ in range(5):
        live = api.items(random.choice(["/contacts", "/organizations"]))
        if len(live) < 2:
            continue
        participants = random.sample(live, random.randint(2, min(3, len(live))))
        made = plan(api, *participants, choices={"address": random.choice(participants)})
        if made["blockers"]:
            assert [blocker["code"] for blocker in made["blockers"]] == ["hierarchy_loop"]
            continue
        assert execute(api, made)["status"] == "succeeded"
        survivor = read(api, participants[0])
        assert json.dumps({name: survivor[name] for name in made["result"]}, sort_keys=True) == json.dumps(
            made["result"], sort_keys=True
        )

    live = {record["id"]: record for kind in ("/contacts", "/organizations") for record in api.items(kind)}
    for original in firms + people:
        assert facts(api, original) <= facts(api, live[read(api, original)["id"]])
    for record, rows, id in attached:
        assert id in [row["id"] for row in api.items(f"{path_of(record)}/{rows}")]
    assert mirror(sql, workspace.id) == live


def mirror(sql, workspace_id):
    """What a receiver holds that knows only created, updated and deleted."""
    records = {}
    for row in sql("SELECT type, body FROM onefold.events WHERE workspace_id = %s ORDER BY seq", workspace_id):
        data = json.loads(row["body"])["data"]
        if row["type"].endswith("deleted"):
            del records[data["id"]]
        elif not row["type"].endswith("merged"):
            records[data["id"]] = {name: data[name] for name in data.keys() - {"changed_fields", "merge_id"}}
    return records
