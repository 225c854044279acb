"""Cutting groups at a score: the sure members merge, and the doubtful ones wait beside the survivor."""

from itertools import combinations

import pytest

from bench import duplicate_sets
from onefold.duplicates.engine.scan import find_duplicates
from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from tests.duplicates.sets import subject
from tests.support.merges import merge


def cut(groups, min_score):
    for group in groups:
        if group.score >= min_score:
            yield group.record_ids
        for part in group.parts:
            if part.joins_at < min_score <= part.score:
                yield [group.record_ids[position] for position in part.positions]


def members(groups):
    return [group["record_ids"] for group in groups]


@pytest.fixture
def doubtful(api, copies, scan):
    """Three sure copies, and a record that has only their name."""
    sure, bare = copies(3), api.contact(first_name="Ingrid", last_name="Halvorsen")["id"]
    [group] = scan()
    assert group["score"] < 0.9
    return sure, bare


def test_the_sure_members_merge_and_the_doubtful_one_stays_beside_the_survivor(api, stranger, doubtful):
    sure, bare = doubtful
    [part] = api.items("/duplicates", min_score=0.9)
    assert (part["record_ids"], part["score"] > 0.99, "Same email" in part["reasons"]) == (sure, True, True)
    assert api.get(f"/duplicates/{part['id']}") == part
    stranger.get(f"/duplicates/{part['id']}", expect=404)
    merge(api, sure[1], sure[0], sure[2])
    assert api.items("/duplicates", min_score=0.9) == []
    [left] = api.items("/duplicates")
    assert (left["record_ids"], left["score"] < 0.9) == ([sure[1], bare], True)


def test_a_group_is_as_sure_as_what_is_left_once_its_doubtful_member_is_dismissed(api, doubtful):
    sure, bare = doubtful
    api.post(f"/duplicates/{api.items('/duplicates')[0]['id']}/dismiss", {"record_ids": [bare]})
    [group], [part] = api.items("/duplicates"), api.items("/duplicates", min_score=0.9)
    assert (group["record_ids"], group["score"], group["reasons"]) == (sure, part["score"], part["reasons"])


def test_parts_and_whole_groups_are_paged_together(api, doubtful, copies, scan):
    whole = copies(2, "Tomas", "Eriksen")
    scan()
    listed = api.items("/duplicates", min_score=0.9, limit=1)
    assert sorted(members(listed)) == [doubtful[0], whole]
    assert listed[0]["score"] >= listed[1]["score"]
    api.get("/duplicates", cursor="nonsense", expect=422)


def test_each_threshold_says_how_many_records_it_would_remove_today(api, doubtful):
    def removed():
        return {float(each["min_score"]): each["removed"] for each in api.items("/duplicate-thresholds")}

    assert removed().items() >= {0.9: 2, 0.5: 3}.items()
    merge(api, *doubtful[0])
    assert removed().items() >= {0.9: 0, 0.5: 1}.items()
    api.post("/not-duplicates", {"record_ids": api.items("/duplicates")[0]["record_ids"]})
    assert removed()[0.5] == 0


def test_a_record_that_fits_both_a_father_and_his_son_merges_with_neither():
    bare = Subject("bare", "Henry", "Okafor", street="14 Alder Lane", phones=("0117 496 0123",))
    copies = [bare._replace(id=f"{name} {n}", emails=(f"{name}@aol.com",)) for name in ("ho", "hank") for n in (1, 2)]
    groups = find_duplicates(CONTACTS, [bare, *copies]).groups
    assert sorted(map(sorted, cut(groups, 0.9))) == [["hank 1", "hank 2"], ["ho 1", "ho 2"]]


@pytest.mark.parametrize("emails", [(), ("okafors@aol.com",)])
@pytest.mark.parametrize("names", [("Alex", "Alexandra", "Alexander"), ("Chris", "Christine", "Christopher")])
def test_a_nickname_that_fits_both_twins_merges_with_neither(names, emails):
    shared = {"birth_date": "1990-04-12", "street": "14 Alder Lane", "phones": ("0117 496 0123",), "emails": emails}
    short, twin, other_twin = (Subject(name, name, "Okafor", **shared) for name in names)
    assert len(list(cut(find_duplicates(CONTACTS, [short, twin]).groups, 0.9))) == 1
    groups = find_duplicates(CONTACTS, [short, twin, other_twin]).groups
    assert groups
    assert list(cut(groups, 0.9)) == []


def test_among_twins_and_namesakes_most_copies_are_merged_unseen_and_no_relative():
    subjects = list(map(subject, duplicate_sets.families(2000, repeated=0.8)))
    groups = find_duplicates(CONTACTS, subjects).groups
    sure = [[id.partition("/")[0] for id in ids] for ids in cut(groups, 0.9)]
    copies = len(subjects) - len({each.id.partition("/")[0] for each in subjects})
    assert all(len(set(entities)) == 1 for entities in sure)
    assert sum(len(entities) - 1 for entities in sure) > 0.8 * copies

    for higher, lower in combinations((0.999, 0.9, 0.7, 0.5), 2):
        ids = [id for each in cut(groups, lower) for id in each]
        part_of = {id: each[0] for each in cut(groups, lower) for id in each}
        assert len(ids) == len(part_of)
        assert all(len({part_of[id] for id in each}) == 1 for each in cut(groups, higher))
