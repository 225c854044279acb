"""Erasing a contact reaches what the merges of other records have kept about it."""

import pytest

from onefold import erasure
from tests.support.merges import execute, member, merge, path_of, plan, run_task, submit, tables_holding
from tests.support.races import in_background, wait_until_blocked


@pytest.fixture
def firms(api):
    return api.organization(name="Fjordlys"), api.organization(name="Fjordlys AS")


def with_roles(api, firms, *roles):
    return member(api, *zip(firms, roles, strict=True))


@pytest.mark.parametrize("since", ["nothing", "left", "absorbed", "deleted"])
def test_a_role_goes_from_the_plans_and_the_snapshot_of_merged_organizations(api, sql, firms, since):
    contact = with_roles(api, firms, "Advisor", "Xylographer")
    with_roles(api, firms, "Owner", "Bystander")
    plan(api, *firms[::-1])
    finished = execute(api, plan(api, *firms))
    if since == "left":
        api.patch(path_of(contact), {"organizations": []})
    elif since == "absorbed":
        contact = merge(api, api.contact(), contact)
    elif since == "deleted":
        api.delete(path_of(contact))
    assert {"audit", "merge_plans"} <= tables_holding(sql, "Xylographer")

    api.post(f"{path_of(contact)}/erase")

    assert tables_holding(sql, "Xylographer") | tables_holding(sql, "Advisor") == set()
    snapshot = api.get(f"/audit/{finished['outcome']['audit_id']}")["details"]
    assert [each["row"]["role"] for each in snapshot["dropped_rows"]] == ["Bystander"]
    assert snapshot["participants"] == api.get(f"/merge-plans/{finished['plan_id']}")["participants"] == list(firms)


def test_a_role_that_only_a_refresh_brought_into_a_plan_goes_too(api, sql, firms):
    made = plan(api, *firms)
    contact = with_roles(api, firms, "Advisor", "Xylographer")
    api.post(f"/merge-plans/{made['id']}/refresh", {})
    api.post(f"{path_of(contact)}/erase")
    assert tables_holding(sql, "Xylographer") == set()


def test_a_merge_that_read_a_role_just_before_the_erasure_does_not_record_it(api, sql, runtime, transaction, firms):
    contact = with_roles(api, firms, "Advisor", "Xylographer")
    id = submit(api, plan(api, *firms))["id"]
    with transaction() as tx:
        erasure.erase_contact(tx, contact["id"])
        merging = in_background(run_task, runtime, id)
        wait_until_blocked(sql)
    assert (merging.result(), api.get(f"/merges/{id}")["failure"]["code"]) == ("refused", "stale")
    assert tables_holding(sql, "Xylographer") == set()


def test_the_name_of_a_custom_field_goes_from_the_choices(api, sql):
    survivor, absorbed = (api.contact(custom={"Xavier's allergy": value}) for value in ("nuts", "milk"))
    plan(api, absorbed, survivor, choices={"custom.Xavier's allergy": survivor})
    merge(api, survivor, absorbed, choices={"custom.Xavier's allergy": absorbed})
    api.post(f"{path_of(survivor)}/erase")
    assert tables_holding(sql, "allergy") == set()
