"""Groups through the API: what they show, and how they follow merges, deletions and "not a duplicate"."""

import pytest

from onefold.duplicates.exclusions import mark_distinct
from onefold.duplicates.groups import follow
from tests.support.merges import merge
from tests.support.races import at_once


def members(groups):
    return [group["record_ids"] for group in groups]


def test_a_group_has_a_score_reasons_and_the_fullest_record_as_its_survivor(api, scan, copies):
    [bare] = copies(1)
    full = api.contact(
        first_name="Ingird", last_name="Halvorsen", emails=["ingrid.halvorsen@example.org"], job_title="CEO"
    )
    [group] = scan()
    assert (group["record_ids"], group["survivor_id"]) == ([full["id"], bare], full["id"])
    assert group["names"] == ["Ingird Halvorsen", "Ingrid Halvorsen"]
    assert group["reasons"][:3] == ["First names a typo apart", "Same last name", "Same email"]
    assert 0.99 < group["score"] <= 1
    assert api.get(f"/duplicates/{group['id']}") == group


def test_groups_are_listed_likeliest_first_and_from_a_score_up(api, scan, copies):
    unsure = [api.contact(first_name="Tomas", last_name="Eriksen")["id"] for _ in range(2)]
    sure = copies(2)
    scan()
    assert members(api.items("/duplicates", limit=1)) == [sure, unsure]
    assert members(api.items("/duplicates", min_score=0.99)) == [sure]
    api.get("/duplicates", min_score=2, expect=422)


def test_pages_of_two_scans_are_never_mixed(api, scan, copies):
    copies(2)
    copies(2, "Tomas", "Eriksen")
    scan()
    cursor = api.get("/duplicates", limit=1)["next_cursor"]
    scan()
    assert api.get("/duplicates", cursor=cursor, expect=409)["code"] == "scan_replaced"


def test_each_kind_and_workspace_has_its_own_groups(api, stranger, scan, copies):
    contacts, organizations = copies(2), [api.organization(name=name)["id"] for name in ("Acme", "ACME Inc.")]
    stranger.organization(name="Acme")
    [group] = scan()
    assert members(scan("organization")) == [organizations]
    assert members(api.items("/duplicates")) == [contacts]
    assert stranger.items("/duplicates") == stranger.items("/duplicate-scans") == []
    stranger.get(f"/duplicate-scans/{group['scan_id']}", expect=404)
    stranger.post(f"/duplicates/{group['id']}/dismiss", expect=404)
    stranger.post("/not-duplicates", {"record_ids": contacts}, expect=422)


def test_a_merged_pair_does_not_linger(api, scan, copies):
    a, b, c = copies(3)
    [group] = scan()
    merge(api, b, a)
    assert api.get(f"/duplicates/{group['id']}").items() >= {"record_ids": [b, c], "survivor_id": b}.items()
    merge(api, b, c)
    api.get(f"/duplicates/{group['id']}", expect=404)
    assert api.items("/duplicates") == []


def test_a_page_is_filled_from_beyond_the_groups_that_are_gone(api, sql, scan, copies):
    for name in "Anna", "Bjorn", "Carl", "Dagny", "Erik", "Freja":
        copies(2, name, f"{name}sdottir")
    *gone, last = scan()
    for group in gone:
        api.delete(f"/contacts/{group['survivor_id']}")
    assert api.get("/duplicates", limit=1) == {"data": [last], "next_cursor": None}
    assert len(sql("SELECT id FROM onefold.duplicate_groups")) == 1


def test_a_dismissed_group_stays_away_through_later_scans(api, scan, copies):
    copies(3)
    [group] = scan()
    assert len(api.post(f"/duplicates/{group['id']}/dismiss")["data"]) == 3
    assert api.items("/duplicates") == scan() == []


def test_dismissing_one_member_leaves_the_rest(api, scan, copies):
    a, b, c = copies(3)
    [group] = scan()
    api.post(f"/duplicates/{group['id']}/dismiss", {"record_ids": ["contact_other"]}, expect=422)
    api.post(f"/duplicates/{group['id']}/dismiss", {"record_ids": [a]})
    assert members(api.items("/duplicates")) == members(scan()) == [[b, c]]


@pytest.mark.parametrize("how", ["at once", "in turn", "with a scan between"])
def test_records_that_are_taken_out_are_not_kept_apart_from_each_other(api, scan, copies, how):
    a, b, c, d = copies(4)
    [group] = scan()
    for leaving in [[a, b]] if how == "at once" else [[a], [b]]:
        api.post(f"/duplicates/{group['id']}/dismiss", {"record_ids": leaving})
        if how == "with a scan between" and leaving == [a]:
            scan()
    assert sorted(members(api.items("/not-duplicates"))) == [[a, c], [a, d], [b, c], [b, d]]
    assert api.get(f"/duplicates/{group['id']}")["record_ids"] == [c, d]


def test_a_pair_that_was_also_marked_by_itself_stays_when_both_are_taken_out(api, scan, copies):
    a, b, *_ = copies(4)
    [group] = scan()
    api.post(f"/duplicates/{group['id']}/dismiss", {"record_ids": [a]})
    api.post("/not-duplicates", {"record_ids": [a, b]})
    api.post(f"/duplicates/{group['id']}/dismiss", {"record_ids": [b]})
    assert [a, b] in members(api.items("/not-duplicates"))


def test_pairs_that_merges_have_made_one_are_listed_once_and_forgotten_together(api, scan, copies):
    a, b, c = copies(3)
    [group] = scan()
    api.post(f"/duplicates/{group['id']}/dismiss", {"record_ids": [b]})
    merge(api, a, c)
    [pair] = api.items("/not-duplicates", limit=1)
    assert api.items("/not-duplicates", record_id=b) == [pair]
    api.delete(f"/not-duplicates/{pair['id']}")
    assert (api.items("/not-duplicates"), members(scan())) == ([], [[a, b]])


@pytest.mark.parametrize("changes_only", [False, True])
def test_a_group_keeps_its_id_through_scans_until_it_gains_a_member(api, transaction, scan, copies, changes_only):
    ids = copies(3)
    [first] = scan()
    api.delete(f"/contacts/{ids.pop()}")
    assert [each["id"] for each in scan(changes_only=changes_only)] == [first["id"]]
    for _ in range(2):
        ids += copies(1)
        [grown] = scan(changes_only=changes_only)
    api.post(f"/duplicates/{first['id']}/dismiss", expect=404)
    with transaction() as tx:
        assert follow(tx, first["id"]).model_dump().items() >= {"id": grown["id"], "record_ids": ids}.items()


def test_a_part_keeps_its_id_through_a_scan(api, scan, copies):
    ids = copies(3)
    api.contact(first_name="Ingrid", last_name="Halvorsen")
    [whole] = scan()
    [part] = api.items("/duplicates", min_score=0.99)
    scan()
    assert part["id"] != whole["id"]
    assert api.get(f"/duplicates/{part['id']}")["record_ids"] == ids


def test_not_a_duplicate_follows_both_records_through_merges(api, scan, copies):
    a, b, c, d, e = copies(5)
    api.post("/not-duplicates", {"record_ids": [a, b]}, expect=201)
    merge(api, c, a)
    merge(api, d, b)
    merge(api, e, d)
    assert scan() == api.items(f"/contacts/{c}/duplicates") == api.items(f"/contacts/{e}/duplicates") == []
    assert members(api.items("/not-duplicates", record_id=e)) == members(api.items("/not-duplicates")) == [[c, e]]


def test_a_third_record_does_not_bridge_two_that_are_not_duplicates(api, scan, copies):
    a, b, _ = copies(3)
    api.post("/not-duplicates", {"record_ids": [a, b]})
    assert all(not {a, b} <= set(group["record_ids"]) and group["score"] < 0.9 for group in scan())


def test_not_a_duplicate_can_be_taken_back_and_both_are_audited(api, stranger, scan, copies):
    ids = copies(2)
    [said] = api.post("/not-duplicates", {"record_ids": ids})["data"]
    assert api.post("/not-duplicates", {"record_ids": ids[::-1]})["data"] == [said]
    stranger.delete(f"/not-duplicates/{said['id']}", expect=404)
    api.delete(f"/not-duplicates/{said['id']}")
    assert members(scan()) == [ids]
    actions = [entry["action"] for entry in api.items("/audit", subject_id=said["id"])]
    assert actions == ["not_duplicate.deleted", "not_duplicate.created"]


def test_two_people_may_say_it_at_once(api, transaction, copies):
    def say(ids):
        with transaction() as tx:
            return len(mark_distinct(tx, ids))

    ids = copies(8)
    assert at_once(lambda: say(ids), lambda: say(ids[::-1])) == [28, 28]
    assert len(api.items("/not-duplicates")) == 28


@pytest.mark.parametrize("other", ["itself", "missing", "organization"])
def test_only_different_records_of_one_kind_can_be_marked_not_duplicates(api, copies, other):
    [id] = copies(1)
    others = {"itself": id, "missing": "contact_missing", "organization": api.organization(name="Acme")["id"]}
    refusal = api.post("/not-duplicates", {"record_ids": [id, others[other]]}, expect=422)
    assert refusal["errors"][0]["field"] == "record_ids.1"


def test_an_organization_is_no_duplicate_of_its_parent(api, scan):
    parent = api.organization(name="Acme Inc.")
    api.organization(name="Acme GmbH", parent_id=parent["id"])
    assert scan("organization") == api.items(f"/organizations/{parent['id']}/duplicates") == []


def test_a_reader_may_look_and_check_but_not_scan_or_dismiss(api, scan, copies):
    copies(2)
    [group] = scan()
    reader = api.with_role("reader")
    assert reader.items("/duplicates") == [group]
    reader.post("/contacts/check", {"last_name": "Berg"}, expect=200)
    reader.post("/duplicate-scans", expect=403)
    reader.post(f"/duplicates/{group['id']}/dismiss", expect=403)
