import pytest

from tests.support.merges import approve, execute, merge, path_of, plan, read, submit


def test_a_plan_shows_the_result_conflicts_dropped_values_and_moves_and_changes_nothing(api, pair, everything):
    ada, augusta = pair
    api.post(f"{path_of(augusta)}/notes", {"text": "Met at the fair"})
    api.post(f"{path_of(ada)}/tasks", {"title": "Stays where it is"})
    before = everything()

    made = plan(api, ada, augusta)

    assert made["status"] == "draft"
    assert made["participants"] == [ada, augusta]
    assert made["result"].items() >= {"id": ada["id"], "first_name": "Ada", "job_title": "Analyst"}.items()
    kept, lost = {"record_id": ada["id"], "value": "Ada"}, {"record_id": augusta["id"], "value": "Augusta"}
    assert made["conflicts"] == [
        {"field": "first_name", "candidates": [kept, lost], "winner": kept, "decided_by": "survivor"}
    ]
    assert made["dropped"] == [{"field": "first_name", **lost}]
    assert [(move["table"], move["moved"]) for move in made["moves"]] == [("notes", 1)]
    assert made["blockers"] == []
    assert api.get(f"/merge-plans/{made['id']}") == made
    assert everything() == before


def test_a_wrong_participant_is_refused_by_name(api, stranger, pair):
    ada, augusta = (each["id"] for each in pair)
    gone, organization, theirs = api.contact()["id"], api.organization()["id"], stranger.contact()["id"]
    merge(api, ada, gone)
    for ids, wrong, words in [
        ((ada, ada), ada, "is the survivor"),
        ((ada, augusta, augusta), augusta, "twice"),
        ((ada, "contact_none"), "contact_none", "there is no"),
        ((ada, organization), organization, "there is no contact"),
        ((ada, theirs), theirs, "there is no"),
        ((augusta, gone), gone, f"merged into {ada}"),
        ((gone, augusta), gone, f"merged into {ada}"),
    ]:
        detail = plan(api, *ids, expect=422)["detail"]
        assert wrong in detail
        assert words in detail
    assert len(api.items("/merge-plans")) == 1


def test_a_merge_takes_1_to_49_absorbed_records(api):
    survivor, *others = api.post("/contacts/batch", {"data": [{"tags": [str(n)]} for n in range(51)]})["data"]
    plan(api, survivor, expect=422)
    plan(api, survivor, *others, expect=422)
    assert merge(api, survivor, *others[:49])["tags"] == [str(n) for n in range(50)]


@pytest.mark.parametrize("field", ["emails", "custom", "custom.absent", "name", "version"])
def test_a_choice_must_name_a_field_with_one_value(api, pair, field):
    assert plan(api, *pair, choices={field: pair[1]}, expect=422)["errors"][0]["field"] == f"choices.{field}"


def test_a_choice_must_name_a_participant(api, pair):
    assert "not in this merge" in plan(api, *pair, choices={"first_name": api.contact()}, expect=422)["detail"]


def test_the_fingerprint_follows_contents_choices_and_the_identity_of_rows(api, pair):
    ada, augusta = pair
    notes = f"{path_of(augusta)}/notes"
    note = api.post(notes, {"text": "One"})
    seen = [plan(api, *pair)["fingerprint"]]
    assert plan(api, *pair)["fingerprint"] == seen[0]

    seen.append(plan(api, *pair, choices={"first_name": ada})["fingerprint"])
    api.delete(f"{notes}/{note['id']}")
    api.post(notes, {"text": "One"})
    seen.append(plan(api, *pair)["fingerprint"])
    api.patch(path_of(augusta), {"first_name": "A value that loses anyway"})
    seen.append(plan(api, *pair)["fingerprint"])
    assert len(set(seen)) == 4


def test_approving_and_executing_need_the_fingerprint(api, pair):
    made = plan(api, *pair)
    for act in approve, submit:
        assert act(api, made | {"fingerprint": "other"}, expect=409)["code"] == "fingerprint_mismatch"
    assert (api.get(f"/merge-plans/{made['id']}"), api.items("/merges")) == (made, [])


def test_approving_is_audited_once(api, pair):
    made = plan(api, *pair)
    assert approve(api, made) == approve(api, made)
    (entry,) = api.items("/audit", action="merge_plan.approved")
    approval = {"status": "approved", "approved_by": entry["actor"], "approved_by_name": entry["actor_name"]}
    assert api.get(f"/merge-plans/{made['id']}") == made | approval


def test_refreshing_replans_keeps_the_choices_and_voids_the_approval(api, pair):
    made = approve(api, plan(api, *pair, choices={"first_name": pair[1]}))
    api.patch(path_of(pair[1]), {"first_name": "Gusta"})

    refreshed = api.post(f"/merge-plans/{made['id']}/refresh", {"fingerprint": made["fingerprint"]})

    assert (refreshed["status"], refreshed["approved_by"], refreshed["result"]["first_name"]) == (
        "draft",
        None,
        "Gusta",
    )
    submit(api, made, expect=409)
    assert api.post(f"/merge-plans/{made['id']}/refresh", {"choices": {}})["result"]["first_name"] == "Ada"


@pytest.mark.parametrize(
    ("status", "refused"),
    [
        ("discarded", ["approve", "execute", "refresh"]),
        ("executing", ["approve", "refresh", "discard"]),
        ("executed", ["approve", "refresh", "discard"]),
    ],
)
def test_a_plan_that_is_not_open_refuses_and_stays_as_it_is(api, pair, status, refused):
    made = plan(api, *pair)
    path = f"/merge-plans/{made['id']}"
    {"discarded": lambda *_: api.post(f"{path}/discard"), "executing": submit, "executed": execute}[status](api, made)
    before = api.get(path), api.items("/merges"), api.items("/audit")
    assert before[0]["status"] == status

    for action in refused:
        body = None if action == "discard" else {"fingerprint": made["fingerprint"]}
        assert api.post(f"{path}/{action}", body, expect=409)["code"] == f"plan_{status}"
    assert (api.get(path), api.items("/merges"), api.items("/audit")) == before


@pytest.mark.parametrize("held", [0, 1])
def test_a_hold_blocks_until_it_is_released(api, pair, held):
    holds = f"{path_of(pair[held])}/holds"
    hold = api.post(holds, {"reason": "Legal dispute"})
    made = plan(api, *pair)
    (blocker,) = made["blockers"]
    assert (blocker["code"], blocker["record_id"]) == ("hold", pair[held]["id"])
    for act in approve, submit:
        assert "Legal dispute" in act(api, made, expect=409)["detail"]
    assert api.delete(path_of(pair[held]), expect=409)["code"] == "held"

    api.delete(f"{holds}/{hold['id']}")
    assert execute(api, api.post(f"/merge-plans/{made['id']}/refresh"))["status"] == "succeeded"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (lambda side: {"custom": {side: "x" * 70_000}}, "128 KB"),
        (lambda side: {"phones": [f"{side}{n}" for n in range(60)]}, "100 phones"),
    ],
)
def test_a_result_over_a_limit_is_a_blocker(api, fields, words):
    (blocker,) = plan(api, api.contact(**fields("1")), api.contact(**fields("2")))["blockers"]
    assert blocker["code"] == "over_limit"
    assert words in blocker["message"]


def test_merging_an_organization_with_its_grandchild_is_blocked_unless_the_parent_is_chosen(api):
    a = api.organization(name="A")
    b = api.organization(name="B", parent_id=a["id"])
    c = api.organization(name="C", parent_id=b["id"])
    for participants in (a, c), (c, a):
        (blocker,) = plan(api, *participants)["blockers"]
        assert blocker["code"] == "hierarchy_loop"
        assert f"Keep the parent that {a['id']} has" in blocker["message"]

    assert merge(api, c, a, choices={"parent_id": a})["parent_id"] is None
    assert read(api, b)["parent_id"] == c["id"]


def test_plans_are_listed_by_status_and_blockage(api, stranger, pair):
    first = approve(api, plan(api, *pair))
    api.post(f"{path_of(pair[0])}/holds", {"reason": "Audit"})
    second = plan(api, *pair)
    assert api.items("/merge-plans", limit=1) == [second, first]
    assert api.items("/merge-plans", status="approved") == api.items("/merge-plans", blocked=False) == [first]
    assert stranger.items("/merge-plans") == []
