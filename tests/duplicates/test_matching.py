"""What is and is not a duplicate, in workspaces of ten records and of a thousand. No database is involved."""

import pytest

from bench.duplicate_sets import Maker
from onefold.duplicates.engine.scan import find_duplicates
from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.organizations import ORGANIZATIONS
from tests.duplicates.sets import background

HOME = {"street": "14 Alder Lane", "city": "Bristol", "postal_code": "BS1 4DJ"}
OFFICE = {**HOME, "organization_ids": ("org_1",), "phones": ("+44 117 496 0000",)}
SITE = {"street": "200 Harbor Boulevard", "city": "Tacoma", "postal_code": "98402"}
CHAIN = {"name": "Bluefin Coffee", "domains": ("bluefin.example",), "phones": ("800 555 0142",), **SITE}
LANDLINE = {**HOME, "phones": ("0117 496 0123",)}
BORN = {"birth_date": "1971-04-09"}


def person(name, *others, email=None, phone=None, **fields):
    first_name, last_name = name.split(" ", 1)
    lists = ({"emails": (email,)} if email else {}) | ({"phones": (phone,)} if phone else {})
    shared = {key: value for other in others for key, value in other.items()}
    return {"first_name": first_name, "last_name": last_name} | shared | lists | fields


DUPLICATES = {
    "a typo": [person("Ingrid Halvorsen", BORN), person("Ingird Halvorson", BORN)],
    "swapped names": [person("Ingrid Halvorsen", BORN), person("Halvorsen Ingrid", BORN)],
    "a nickname": [person("William Okafor", HOME), person("Bill Okafor", HOME)],
    "accents": [person("Zoë Núñez", phone="0117 496 0123"), person("ZOE NUNEZ", phone="+44 117 496 0123")],
    "a trunk prefix": [person("John Smith", phone=phone) for phone in ("+44 (0)117 496 0123", "+441174960123")],
    "another script": [person("Ольга Иванова", BORN), person("Olga Ivanova", BORN)],
    "a middle name cut short": [person("_ Berg", BORN, first_name=name) for name in ("Al Jerome", "Al J.")],
    "an initial": [person("I. Halvorsen", email="ih@example.org"), person("Ingrid Halvorsen", email="ih@example.org")],
    "a title": [person("Ingrid Halvorsen", HOME), person("Ingrid Halvorsen", HOME, first_name="Dr. Ingrid M.")],
    "a new last name": [person("Ingrid Berg", BORN, HOME), person("Ingrid Halvorsen", BORN, HOME)],
    "nothing but an email": [{"emails": ("i.h+news@gmail.com",)}, person("Ingrid Halvorsen", email="ih@gmail.com")],
    "day and month exchanged": [person("Ingrid Berg", BORN), person("Ingrid Berg", birth_date="1971-09-04")],
    "a common name with one email": [person("John Smith", email="js@example.org")] * 2,
    "two emails at one employer": [
        person("Ingrid Halvorsen", OFFICE, email="ih@nordlys.example"),
        person("Ingrid Halvorsen", OFFICE, email="ingrid@nordlys.example"),
    ],
    "a legal form": [{"name": "Bluefin Logistics, Inc.", **SITE}, {"name": "The Bluefin Logistics L.L.C.", **SITE}],
    "a legal form spelled out": [{"name": "Acme LLC"}, {"name": "ACME Limited Liability Company"}],
    "a short name": [{"name": "Bluefin", **SITE}, {"name": "Bluefin Logistics", **SITE, "street": "200 Harbor Blvd."}],
    "a range of numbers": [CHAIN | {"street": street} for street in ("200-04 W 79th St", "200 West 79th Street")],
    "an acronym": [{**CHAIN, "name": "NWF"}, {**CHAIN, "name": "North West Freight"}],
}

LOOK_ALIKES = {
    "twins": [person("Anna Okafor", BORN, HOME), person("Beth Okafor", BORN, HOME)],
    "twins with rhyming names": [person("Jason Okafor", BORN, HOME), person("Mason Okafor", BORN, HOME)],
    "twins two letters apart": [person("Winfried Okafor", BORN, HOME), person("Sigfried Okafor", BORN, HOME)],
    "twins with short names": [person("Ana Okafor", BORN, HOME), person("Ava Okafor", BORN, HOME)],
    "twins with paired names": [person("Daniel Okafor", BORN, HOME), person("Daniela Okafor", BORN, HOME)],
    "twins with paired emails": [
        person("Anna Okafor", BORN, HOME, email="a.okafor@example.org", phone="0117 496 0123"),
        person("Beth Okafor", BORN, HOME, email="b.okafor@example.org", phone="0117 496 0123"),
    ],
    "spouses": [person(name, HOME, phone="0117 496 0123") for name in ("Anna Okafor", "Peter Okafor")],
    "spouses with one email": [person(name, HOME, email="us@example.org") for name in ("Anna Okafor", "Peter Okafor")],
    "father and son": [person("Henry Okafor", HOME, BORN), person("Henry Okafor", HOME, birth_date="1999-11-23")],
    "junior and senior": [person("Henry Okafor Jr.", HOME), person("Henry Okafor, Sr", HOME)],
    "second and third, before a degree": [person(f"Henry Okafor {n}, MD", LANDLINE) for n in ("II", "3rd")],
    "junior and senior in a field apart": [person("Henry Okafor", LANDLINE, suffix=mark) for mark in ("Jr", "Senior")],
    "colleagues on a switchboard": [person(name, OFFICE) for name in ("Anna Okafor", "Peter Berg", "Anna Lindqvist")],
    "colleagues on extensions": [
        person("Anna Okafor", phone="+441174960000 ext. 12"),
        person("Anna Berg", phone="+441174960000 ext. 14"),
    ],
    "colleagues at info@": [person(name, email="info@nordlys.example") for name in ("Anna Okafor", "Anna Berg")],
    "a role address and no name": [
        {"emails": ("sales@nordlys.example",)},
        person("Al Berg", email="sales@nordlys.example"),
    ],
    "a common name": [person("John Smith")] * 2,
    "a common name in two cities": [person("Maria Garcia", city="Lima"), person("Maria Garcia", city="Leeds")],
    "a common name with two emails": [person("John Smith", email=f"john.smith{n}@gmail.com") for n in (1, 2)],
    "placeholders": [person("Unknown N/A", birth_date="1900-01-01", phone="999 999 9999", email="none")] * 2,
    "branches in one city": [CHAIN, CHAIN | {"street": "9 Mill Road", "postal_code": "98405"}],
    "branches on one street": [CHAIN, CHAIN | {"street": "3175 Harbor Boulevard"}],
    "branches at both ends of a street": [CHAIN | {"street": f"200 {end} Harbor Blvd"} for end in ("North", "S.")],
    "branches in two cities": [CHAIN, CHAIN | {"street": "9 Mill Road", "city": "Boise", "postal_code": "83702"}],
    "branches with no street": [{"name": "Bluefin", "domains": CHAIN["domains"], "city": c} for c in ("Oslo", "Rome")],
    "branches told by name": [{"name": f"Bluefin {name}", "domains": CHAIN["domains"]} for name in ("Oslo", "Lisbon")],
    "numbered branches": [{"name": f"Bluefin Coffee #{n}", "phones": CHAIN["phones"]} for n in (1204, 1205)],
    "tenants of one building": [{"name": "Bluefin Coffee", **SITE}, {"name": "Harbor Dental", **SITE}],
}

HENRY = person("Henry Okafor", HOME)
#: What may be one person or two, with words from the reason that says so.
UNSURE = {
    "one name and one address": ("parent and child", [HENRY, HENRY]),
    "one birth date between them": ("parent and child", [HENRY | BORN, HENRY]),
    "birth dates a generation apart": ("generation", [HENRY | BORN, HENRY | {"birth_date": "1991-04-09"}]),
    "one junior": ("Jr.", [HENRY | LANDLINE, person("Henry Okafor Jr.", LANDLINE)]),
    "two emails": (
        "parent and child",
        [person("Henry Okafor", LANDLINE, email=f"{n}@aol.com") for n in ("ho", "hank")],
    ),
    "two like emails": (
        "parent and child",
        [person("Henry Okafor", LANDLINE, email=f"henryokafor{mark}@gmail.com") for mark in ("", "jr")],
    ),
    "two employers": ("parent and child", [HENRY | LANDLINE | {"organization_ids": (id,)} for id in "ab"]),
    "two phones in a family firm": (
        "parent and child",
        [person("Henry Okafor", OFFICE, phone=phone) for phone in ("07700 900123", "07911 456789")],
    ),
    "an initial": ("twins", [person(f"{name} Okafor", BORN, LANDLINE) for name in ("J.", "Jayden")]),
    **{
        f"twins {a} and {b}": ("twins", [person("_ Okafor", BORN, LANDLINE, first_name=name) for name in (a, b)])
        for a, b in [("Jayden", "Jaylen"), ("Louis", "Louise"), ("Leon", "Leonie"), ("Mario José", "Maria José")]
    },
    "no first name": ("twins", [person("_ Okafor", BORN, LANDLINE, first_name=name) for name in ("Anna", None)]),
    "close birth dates and nothing else": (
        "namesakes",
        [person("Ingrid Halvorsen", birth_date=date) for date in ("1971-04-09", "1971-04-08")],
    ),
    "an organization's name alone": ("branches", [{"name": "Müller & Söhne GmbH"}, {"name": "Muller and Sohne"}]),
}

SURE = {
    "one email": [person("Henry Okafor", HOME, email="ho@aol.com", job_title=job) for job in ("Buyer", "Manager")],
    "a mistyped mail host": [person("Henry Okafor", email=f"henry.o@{host}.com") for host in ("gmail", "gmial")],
    "one birth date": [person("Henry Okafor", HOME, BORN, email=f"{n}@aol.com") for n in ("ho", "hank")],
    "one phone and nothing that differs": [HENRY | LANDLINE] * 2,
    "a typo and one email": [person(f"{name} Okafor", email="jo@aol.com") for name in ("Jayden", "Jaylen")],
    "a slip of the keyboard": [person(f"{name} Okafor", HOME, BORN) for name in ("Daniel", "Dnaiel")],
    "an accent left out": [person(name, HOME, BORN) for name in ("José Núñez", "José Nuñez")],
    "one Chinese name": [person("伟 张", phone="+861055550100")] * 2,
    "one couple": [person("_ Ravn", LANDLINE, first_name=name) for name in ("Ida and Per", "Ida and Per")],
    "a nickname and one birth date": [person(f"{name} Okafor", HOME, BORN) for name in ("William", "Bill")],
    "two emails, and a record with both": [
        HENRY | {"emails": emails} for emails in [("ho@aol.com",), ("hank@aol.com",), ("ho@aol.com", "hank@aol.com")]
    ],
    "an organization's name and domain": [{"name": n, "domains": ("acme.example",)} for n in ("Acme Inc.", "ACME")],
}


def groups_of(records, size, repeated=0.15):
    """The groups that hold any of the records, among that many others."""
    profile = ORGANIZATIONS if "name" in records[0] else CONTACTS
    subjects = [Subject(f"case {n}", **fields) for n, fields in enumerate(records)]
    found = find_duplicates(profile, [*background(profile, size, repeated), *subjects]).groups
    return [group for group in found if any(id.startswith("case") for id in group.record_ids)]


@pytest.mark.parametrize("size", [0, 10, 600])
@pytest.mark.parametrize("case", DUPLICATES)
def test_duplicates_are_found_despite(case, size):
    [group] = groups_of(DUPLICATES[case], size)
    assert sorted(group.record_ids) == ["case 0", "case 1"]


@pytest.mark.parametrize("size", [0, 10, 600])
@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_these_are_not_duplicates(case, size):
    assert groups_of(LOOK_ALIKES[case], size) == []


@pytest.mark.parametrize("size", [0, 600])
@pytest.mark.parametrize("case", UNSURE)
def test_what_could_be_kin_is_proposed_but_never_sure_enough_to_merge_unseen(case, size):
    words, records = UNSURE[case]
    [group] = groups_of(records, size)
    assert group.score < 0.9
    assert any(words in reason for reason in group.reasons)


@pytest.mark.parametrize("case", SURE)
def test_what_kin_seldom_share_makes_a_group_sure(case):
    [group] = groups_of(SURE[case], 10)
    assert len(group.record_ids) == len(SURE[case])
    assert group.score >= 0.9


def test_a_parent_and_child_are_no_surer_for_having_copies_or_a_record_that_fits_both():
    father, son = (person("Henry Okafor", LANDLINE, email=f"{name}@aol.com") for name in ("ho", "hank"))
    [group] = groups_of([father, father, son, son, HENRY | LANDLINE], 600)
    assert group.score < 0.9


def test_an_organizations_name_counts_for_less_in_a_workspace_full_of_branches():
    records = [{"name": "Müller & Söhne GmbH"}, {"name": "Muller and Sohne"}]
    assert groups_of(records, 600)[0].score < 0.7 < groups_of(records, 0)[0].score


def test_an_organizations_name_alone_is_found_among_many_with_no_other_duplicate():
    maker = Maker(1)
    names = ["Acme Inc.", "ACME Incorporated", "Acme, Inc", *(f"{maker.word()} {maker.word()}" for _ in range(20_000))]
    [group] = find_duplicates(ORGANIZATIONS, [Subject(name, name=name) for name in names]).groups
    assert set(group.record_ids) == set(names[:3])


def test_branches_with_names_of_their_own_hide_no_duplicate():
    maker, subjects = Maker(1), []
    for number in range(200):
        firm = f"{maker.word()}{maker.word()} Foods"
        names = [firm, f"{firm} Germany", f"{firm} Japan"]
        subjects += [Subject(name, name=name, domains=(f"firm{number}.example",)) for name in names]
    again = [each._replace(id=f"{each.id}!") for each in subjects[::20]]
    groups = find_duplicates(ORGANIZATIONS, subjects + again).groups
    assert sorted(sorted(group.record_ids) for group in groups) == sorted([each.id[:-1], each.id] for each in again)


def test_rare_agreement_counts_for_more_than_common_agreement():
    crowd = [person(f"{name} Lindqvist", city=name) for name in ("Bo", "Per", "Liv", "Sven", "Tuva")]
    [rare], [common] = (
        [group for group in groups_of([person(name, city="Bath")] * 2 + crowd, 10) if "case 0" in group.record_ids]
        for name in ("Ingrid Halvorsen", "Ingrid Lindqvist")
    )
    assert rare.score > common.score
    assert common.reasons[1].startswith("Same last name (shared with about")


def test_a_bare_record_does_not_chain_two_people_together():
    anna, alice = person("Anna Okafor", HOME, BORN), person("Alice Okafor", HOME, birth_date="1948-12-30")
    groups = groups_of([anna, anna, alice, alice, person("A. Okafor", HOME)], 10)
    assert sorted(sorted(set(group.record_ids) - {"case 4"}) for group in groups) == [
        ["case 0", "case 1"],
        ["case 2", "case 3"],
    ]
    assert all(group.score < 0.7 for group in groups if "case 4" in group.record_ids)


def test_records_with_nothing_in_common_are_joined_by_one_that_has_both():
    named, mailed = person("Ingrid Halvorsen", BORN), {"emails": ("ih@example.org",)}
    [group] = groups_of([named, mailed, named | mailed], 10)
    assert group.record_ids[0] == "case 2"
    assert len(group.record_ids) == 3


def test_the_score_and_reasons_speak_for_the_weakest_member():
    full = person("Ingrid Halvorsen", BORN, HOME)
    [pair], [three] = groups_of([full, full], 10), groups_of([full, full, person("Ingrid Halvorsen")], 10)
    assert three.score < 0.9 < pair.score
    assert three.reasons[:-1] == ["Same first name", "Same last name"]


def test_the_survivor_is_the_spelling_that_the_others_confirm():
    right = person("Ingrid Halvorsen", BORN, HOME)
    [group] = groups_of([right | {"first_name": "Ingird"}, right, right | {"last_name": "Halvrosen"}], 10)
    assert group.record_ids[0] == "case 1"


@pytest.mark.parametrize("others", [[person("Ingrid Walton", BORN)], [person("Peter Walton", city="Leeds")]])
def test_a_fuller_record_does_not_survive_with_a_name_that_others_spell_otherwise(others):
    records = [person("Ingrid Waltno", BORN, OFFICE), person("Ingrid Walton", BORN, HOME), *others]
    [group] = groups_of(records, 10)
    assert group.record_ids[0] == "case 1"


def test_a_full_first_name_survives_however_many_copies_have_the_initial():
    [group] = groups_of([*[person("I. Halvorsen", BORN, HOME)] * 2, person("Ingrid Halvorsen", BORN, HOME)], 10)
    assert group.record_ids[0] == "case 2"
