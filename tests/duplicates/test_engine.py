"""The engine on whole workspaces: accuracy, limits and invariants."""

import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.duplicate_sets import Maker
from onefold.duplicates.engine.candidates import PAIRS_PER_RECORD, candidate_pairs
from onefold.duplicates.engine.grouping import MAX_GROUP
from onefold.duplicates.engine.scan import find_duplicates
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.organizations import ORGANIZATIONS
from tests.duplicates.sets import background, subject


def entity(id):
    return id.partition("/")[0]


def precision_and_recall(groups, subjects):
    proposed = [entity(a) == entity(b) for group in groups for a, b in combinations(group.record_ids, 2)]
    true = sum(size * (size - 1) // 2 for size in Counter(entity(each.id) for each in subjects).values())
    return sum(proposed) / len(proposed), sum(proposed) / true


@pytest.mark.parametrize(("profile", "repeated"), [(CONTACTS, 0.02), (CONTACTS, 0.6), (ORGANIZATIONS, 0.6)])
def test_most_duplicates_are_found_and_the_sure_groups_are_right(profile, repeated):
    subjects = background(profile, 3000, repeated)
    groups = find_duplicates(profile, subjects).groups
    precision, recall = precision_and_recall(groups, subjects)
    assert precision > 0.95
    assert recall > 0.93
    assert precision_and_recall([group for group in groups if group.score >= 0.9], subjects)[0] > 0.995


@pytest.mark.parametrize("profile", [CONTACTS, ORGANIZATIONS])
def test_a_workspace_with_no_duplicates_has_no_groups(profile):
    assert find_duplicates(profile, background(profile, 3000, 0)).groups == []


@pytest.mark.parametrize("spouses", [0, 40])
def test_many_relatives_do_not_teach_that_relatives_are_duplicates(spouses):
    maker, rows = Maker(1), []
    for number in range(300):
        row = maker.person(maker.last_name(), maker.address()) | {"entity": number, "Email": "", "Job Title": ""}
        other = {"entity": f"{number}'s relative"}
        if number < 40:
            other["First Name"] = maker.word()
        elif number < 80:
            other["Birth Date"] = maker.birth_date(int(row["Birth Date"][:4]) + 20, 15)
        elif number < 80 + spouses:
            other |= {"First Name": maker.word(), "Birth Date": maker.birth_date()}
        elif number < 130:
            other = {"Last Name": maker.last_name()} if number % 5 == 0 else {}
        else:
            other = {"Street": maker.typo(row["Street"])}
        rows += [row, row | other][: 2 if number < 220 else 1]
    subjects = [subject(row | {"ID": number}) for number, row in enumerate(rows)]
    assert precision_and_recall(find_duplicates(CONTACTS, subjects).groups, subjects) == (1, 1)


def premises(maker, number):
    phone = f"{200 + number} {number * 7919 % 9_000_000 + 1_000_000}"
    return {"street": f"{number + 1} {maker.word()} Road", "city": maker.word(), "phones": (phone,)}


@pytest.mark.parametrize(("copies", "with_birth_date"), [(1, 0), (1, 0.3), (6, 0), (6, 0.5)])
def test_a_list_of_couples_does_not_teach_that_duplicates_have_two_first_names(copies, with_birth_date):
    maker, chance, subjects = Maker(1), random.Random(1).random, []
    for home in range(600):
        name = maker.last_name()
        shared = premises(maker, home) | {"emails": (f"{name}{home}@gmail.com",)}
        for spouse, last_name in enumerate([name, name if home % 3 else maker.last_name()]):
            one = Subject("", maker.word(), last_name, birth_date=maker.birth_date(1960, 10), **shared)
            for copy in range(copies + (home % 5 == 0)):
                dated = one if chance() < with_birth_date else one._replace(birth_date=None)
                renamed = dated._replace(last_name=maker.last_name()) if copy and chance() < 0.1 else dated
                subjects.append(renamed._replace(id=f"{home}.{spouse}/{copy}"))
    assert min(precision_and_recall(find_duplicates(CONTACTS, subjects).groups, subjects)) > 0.98


def test_tenants_on_their_buildings_switchboard_are_not_duplicates():
    maker, subjects = Maker(1), []
    for building in range(500):
        shared = premises(maker, building)
        for tenant in range(2 + building % 2):
            name = f"{maker.last_name()} {('Dental', 'Law Office', 'Partners')[(building + tenant) % 3]}"
            copies = 2 if building % 10 == tenant else 1
            subjects += [Subject(f"{building}.{tenant}/{copy}", name=name, **shared) for copy in range(copies)]
    assert min(precision_and_recall(find_duplicates(ORGANIZATIONS, subjects).groups, subjects)) > 0.98


def test_thousands_with_one_surname_and_phone_make_few_pairs_and_hide_no_duplicate():
    maker = Maker(1)
    shared = {"last_name": "Smith", "phones": ("212 555 0100",), "city": "Leeds"}
    crowd = [Subject(str(n), maker.word(), birth_date=maker.birth_date(), **shared) for n in range(5000)]
    subjects = [*crowd, crowd[1234]._replace(id="again", first_name=crowd[1234].first_name + "e")]
    table = Table(CONTACTS, subjects)
    table.count()
    assert len(candidate_pairs(table, lambda _: None)) <= PAIRS_PER_RECORD * 5001
    assert [set(group.record_ids) for group in find_duplicates(CONTACTS, subjects).groups] == [{"1234", "again"}]


@pytest.mark.parametrize("copies", [30, 50, 400])
def test_identical_records_are_grouped_as_far_as_one_merge_can_take(copies):
    subjects = [Subject(str(n), "Ingrid", "Halvorsen", emails=("ih@example.org",)) for n in range(copies)]
    groups = find_duplicates(CONTACTS, subjects).groups
    assert max(len(group.record_ids) for group in groups) == min(copies, MAX_GROUP)
    assert sum(len(group.record_ids) for group in groups) >= copies - 1
    assert min(group.score for group in groups) > 0.9


def test_progress_only_grows():
    heard = []
    find_duplicates(CONTACTS, background(CONTACTS, 600), report=heard.append)
    assert heard == sorted(heard)
    assert 0 < heard[0] < heard[-1] < 1


def either(*usual):
    return st.none() | st.sampled_from(usual) | st.text(max_size=12)


def few(*usual):
    return st.lists(st.sampled_from(usual) | st.text(max_size=12), max_size=2).map(tuple)


SUBJECTS = st.builds(
    Subject,
    id=st.just(""),
    first_name=either("Ann", "Anna", "A", "Mary Ann", "Berg", "Dr", "Jr", "王"),
    last_name=either("Berg", "van Berg", "Berg Jr.", "Ann", "B"),
    name=either("Acme", "Acme Inc", "The", "Inc", "Acme 2", "A.C.M.E."),
    birth_date=either("1980-01-02", "1980-02-01", "--01-02", "1980-13-45"),
    street=either("1 Main St", "Main Street 1", "1", "St", "Apt 2, 1 Main St", "5th Ave"),
    city=either("Bath", "Baht"),
    postal_code=either("00000", "BA1 1AA", "12345-6789"),
    emails=few("ann@example.org", "info@example.org", "@", "a.b"),
    phones=few("212 555 0100", "+12125550100 ext. 4", "0"),
    organization_ids=few("org_1", "org_2", ""),
    job_title=either("Buyer"),
    domains=few("acme.example", "www.acme.test", "."),
)


@pytest.mark.parametrize("profile", [CONTACTS, ORGANIZATIONS])
@settings(max_examples=25)
@given(records=st.lists(SUBJECTS, max_size=8), data=st.data())
def test_any_records_give_disjoint_explained_groups_that_respect_exclusions(profile, records, data):
    subjects = [each._replace(id=str(number)) for number, each in enumerate(records * 2)]
    ids = st.integers(0, 16).map(str)
    excluded = data.draw(st.lists(st.tuples(ids, ids).filter(lambda pair: pair[0] != pair[1]), max_size=8))
    groups = find_duplicates(profile, subjects, excluded).groups
    members = [id for group in groups for id in group.record_ids]
    assert len(members) == len(set(members))
    for group in groups:
        assert len(group.record_ids) > 1
        assert 0.5 <= group.score <= 1
        assert group.reasons
        assert not any(set(pair) <= set(group.record_ids) for pair in excluded)
