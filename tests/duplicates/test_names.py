"""Names that look alike and are not, and names that look different and are not. No database is involved."""

from collections import Counter

import pytest

from bench.duplicate_sets import Maker
from onefold.duplicates.engine.scan import find_duplicates
from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.names import FIRST_SLIP, compare_first_names, letter_runs
from onefold.duplicates.matching.organizations import ORGANIZATIONS

TWINS = {"last_name": "Okafor", "birth_date": "1971-04-09", "street": "14 Alder Lane", "city": "Bristol"}
PHONE = {"phones": ("+861055550100",)}


def scores(*records, others=()):
    """The score of each group that holds the first record, and of each of its parts."""
    subjects = [Subject(str(number), **fields) for number, fields in enumerate([*records, *others])]
    groups = find_duplicates(ORGANIZATIONS if "name" in records[0] else CONTACTS, subjects).groups
    return [each.score for group in groups if "0" in group.record_ids for each in (group, *group.parts)]


def is_sure(*records, others=()):
    return max(scores(*records, others=others), default=0) >= 0.9


@pytest.mark.parametrize(
    "names",
    ["Daniel Danielle", "Justin Dustin", "Bonnie Connie", "Kirsten Kristen", "Sindre Sondre", "Christa Christl"],
)
def test_twins_with_close_names_are_not_taken_for_a_slip(names):
    assert not is_sure(*(TWINS | {"first_name": name} for name in names.split()))


def test_the_workspaces_own_names_tell_a_slip_from_a_name():
    def people(*first_names):
        maker = Maker(1)
        return [{"first_name": name, "last_name": maker.word()} for name in first_names for _ in range(4)]

    pair = [TWINS | {"first_name": name} for name in ("Oluwaseun", "Oluwsaeun")]
    assert not is_sure(*pair)
    assert is_sure(*pair, others=people("Oluwaseun"))
    assert not is_sure(*pair, others=people("Oluwaseun", "Oluwsaeun"))


def test_a_slip_that_several_make_is_still_one_where_very_many_bear_the_name():
    def level(daniels):
        holders = Counter({"daniel": daniels} | dict.fromkeys(["dnaiel", *letter_runs("dnaiel")], 5))
        return compare_first_names("daniel", "dnaiel", holders.__getitem__)[0]

    assert level(1000) is FIRST_SLIP
    assert level(100) is not FIRST_SLIP


@pytest.mark.parametrize("names", ["Joseph J0seph", "William 2illiam"])
def test_a_digit_in_place_of_a_letter_is_a_slip(names):
    assert is_sure(*(TWINS | {"first_name": name} for name in names.split()))


@pytest.mark.parametrize(
    "names", ["伟 张/薇 章", "丽 王/力 王", "晓明 李/小明 李", "Thùy Trần/Thúy Trần", "민준 김/민주 김"]
)
def test_names_that_only_transliterate_alike_are_not_merged_unseen(names):
    one, other = (dict(zip(("first_name", "last_name"), name.split(), strict=True)) for name in names.split("/"))
    shared = PHONE | {"emails": ("home@example.org",)}
    assert is_sure(one | shared, one | shared)
    assert not is_sure(one | shared, other | shared)


def test_a_name_in_latin_letters_does_not_join_two_that_it_could_stand_for():
    names = [("伟", "张"), ("薇", "章"), ("Wei", "Zhang")]
    subjects = [Subject(str(number), *name, **PHONE) for number, name in enumerate(names)]
    for group in find_duplicates(CONTACTS, subjects).groups:
        assert max(each.score for each in (group, *group.parts)) < 0.9


def test_firms_whose_names_only_transliterate_alike_are_not_merged_unseen():
    assert not is_sure(*({"name": name} | PHONE for name in ("蓝川物流有限公司", "兰川物流")))


@pytest.mark.parametrize(
    "card",
    [
        *("Ida and Per|Ravn", "Ida & Per|Ravn", "Ida/Per|Ravn", "Ida og Per|Ravn", "Ida y Per|Ravn"),
        *("Ida|and Per Ravn", "|Ravn Family", "Ida|Ravn Household", "|Familie Ravn", "|Fam. Ravn"),
    ],
)
def test_a_record_for_a_couple_is_neither_of_them(card):
    ida, per = (
        {"first_name": name, "last_name": "Ravn", "phones": (f"+1415555267{number}", "+14155552600")}
        for number, name in enumerate(("Ida", "Per"))
    )
    first_name, last_name = card.split("|")
    both = {"first_name": first_name, "last_name": last_name, "phones": ("+14155552600",)}
    assert scores(both, ida, per) == scores(ida, per, both) == []


@pytest.mark.parametrize("first_name", ["Ida, Per", "Per; Ida"])
def test_a_list_of_first_names_is_for_review(first_name):
    shared = {"last_name": "Ravn", "emails": ("ravn@example.org",)} | PHONE
    assert 0.5 < max(scores(*({"first_name": name} | shared for name in (first_name, "Ida")))) < 0.9


@pytest.mark.parametrize("names", ["Mr J|Mrs J", "Mr. John|Mrs. John", "Mr|Ms", "Herr|Frau"])
def test_mr_and_mrs_of_one_name_are_not_merged_unseen(names):
    shared = {"last_name": "Carter", "emails": ("carter@example.org",)} | PHONE
    husband, wife = ({"first_name": name} | shared for name in names.split("|"))
    assert is_sure(husband, husband)
    assert not is_sure(husband, wife)


def test_a_title_may_change_or_be_left_out():
    shared = {"last_name": "Carter", "emails": ("carter@example.org",)}
    assert min(scores(*({"first_name": f"{title}Ida"} | shared for title in ("Miss ", "Mrs ", "Dr ", "")))) > 0.9


@pytest.mark.parametrize(
    "name", ["Ida E Marie|Ravn", "Ida|Ravn y Gasset", "Ida Andrea|Ravn", "Ida, PhD|Ravn", "Ida|Ravn Familia"]
)
def test_a_long_name_is_no_couple(name):
    first_name, last_name = name.split("|")
    mailed = {"emails": ("ida@example.org",)}
    assert is_sure(
        {"first_name": first_name, "last_name": last_name} | mailed, {"first_name": "Ida", "last_name": "Ravn"} | mailed
    )


@pytest.mark.parametrize(
    "names",
    [
        "株式会社青葉精機|青葉精機",
        "㈱北浜電装|北浜電装株式会社",
        "蓝川物流有限公司|蓝川物流",
        "(주)한빛전자|한빛전자 주식회사",
        "ООО «Берёзка»|Берёзка",
        "Kowal Sp. z o.o.|Kowal",
        "PT Sinar Jaya Tbk|Sinar Jaya",
        "Maju Sdn. Bhd.|Maju",
        "Aguila, S.A. de C.V.|Aguila",
        "Yıldız San. ve Tic. Ltd. Şti.|Yıldız A.Ş.",
        "Công ty TNHH Hoa Sen|Hoa Sen",
        "บริษัท สยามพัฒนา จำกัด|สยามพัฒนา",
        "Falkenrot GmbH & Co. KG|Falkenrot",
    ],
)
def test_any_legal_form_is_scored_as_none(names):
    def score(*names):
        return scores(*({"name": name, "domains": ("firm.example",)} for name in names))

    assert score(*names.split("|")) == score("Falkenrot", "Falkenrot") > [0.9]


@pytest.mark.parametrize("host", ["m.facebook.com", "uk.linkedin.com", "x.com", "yelp.co.uk", "sites.google.com"])
def test_a_social_page_is_no_domain(host):
    assert scores(*[{"name": "Harbour Cafe", "domains": (host,)}] * 2) == scores(*[{"name": "Harbour Cafe"}] * 2)
    assert is_sure(*({"name": "Harbour Cafe", "domains": (each,)} | PHONE for each in (host, "harbour.example")))


def test_a_site_of_ones_own_on_a_shared_host_is_a_domain():
    assert is_sure(*[{"name": "Harbour Cafe", "domains": ("harbour.wordpress.com",)}] * 2)


def test_where_whole_values_are_often_wrong_and_no_one_has_a_housemate_a_new_first_name_is_for_review():
    maker, subjects = Maker(1), []
    for number in range(400):
        home = maker.address()
        one = Subject(f"{number}/0", maker.word(), maker.last_name(), None, maker.birth_date(), None, *home.values())
        wrong = [{"first_name": maker.word()}, {"last_name": maker.last_name()}, {"birth_date": maker.birth_date()}]
        subjects += [one, one._replace(id=f"{number}/1", **(wrong[number % 15] if number % 15 < 3 else {}))]
    found = {group.record_ids[0].partition("/")[0]: group.score for group in find_duplicates(CONTACTS, subjects).groups}
    assert all(0.5 <= found.get(str(number), 0) < 0.9 for number in range(0, 400, 15))


def test_an_email_that_the_family_shares_does_not_make_twins_one():
    mailed = {"emails": ("carla.okafor@example.org",)}
    twins = [TWINS | mailed | {"first_name": name} for name in ("Felipa", "Felisa")]
    mother = TWINS | mailed | {"first_name": "Carla", "birth_date": "1944-11-23"}
    assert is_sure(*twins)
    assert not is_sure(*twins, others=[mother])


@pytest.mark.parametrize("names", ["Märta Marta", "Thúy Thuy", "Rene\u0301 Rene"])
def test_an_accent_may_make_a_twins_name_if_other_details_differ(names):
    one, other = (TWINS | PHONE | {"first_name": name} for name in names.split())
    first, second = ({"emails": (email,)} for email in ("okafor71@example.org", "sunflower@example.net"))
    nurse, buyer = {"job_title": "Nurse"}, {"job_title": "Buyer"}
    assert is_sure(one | first, other | second)
    assert is_sure(one | first | nurse, other | first | buyer)
    assert is_sure(one | first | nurse, one | second | buyer)
    assert 0.5 <= max(scores(one | first | nurse, other | second | buyer)) < 0.9
    assert 0.5 <= max(scores(one | first, other | second | {"phones": ()})) < 0.9
    assert 0.5 <= max(scores(one | first | nurse, other | first | buyer | {"phones": ("+861055559876",)})) < 0.9


@pytest.mark.parametrize(
    "other", [{"last_name": None, "city": None}, {"city": "Lambeth"}], ids=["no last name", "another place"]
)
def test_the_first_of_january_may_be_only_a_year_and_so_proves_less(other):
    def is_sure_if_born(birth_date, **more):
        one = {"first_name": "Philippa", "last_name": "Codner", "city": "Durham", "birth_date": birth_date}
        copies = [
            one | {"first_name": f"Ida{n}", "last_name": f"Berg{n}x", "birth_date": f"19{n}-03-04"}
            for n in range(10, 99)
        ]
        return is_sure(one | more, one | other | more, others=copies * 3)

    assert is_sure_if_born("1924-03-07")
    assert not is_sure_if_born("1924-01-01")
    assert is_sure_if_born("1924-01-01", **PHONE)


def test_two_years_of_birth_are_not_taken_for_a_typo_on_an_address_alone():
    def is_sure_if_born(*dates, **more):
        return is_sure(*(TWINS | {"first_name": "Emeka", "birth_date": date} | more for date in dates))

    assert is_sure_if_born("1950-03-07", "1951-03-07")
    assert not is_sure_if_born("1950-01-01", "1951-01-01")
    assert is_sure_if_born("1950-01-01", "1951-01-01", emails=("emeka@example.org",))


def test_one_email_does_not_make_close_names_one_person_with_two_phones_and_two_jobs():
    shared = TWINS | {"emails": ("home@example.org",)}
    nurse = shared | PHONE | {"first_name": "Christopher", "job_title": "Nurse"}
    other = shared | {"first_name": "Kristopher", "job_title": "Buyer", "phones": ("+861055559876",)}
    assert is_sure(nurse, other | PHONE)
    assert is_sure(nurse, other | {"job_title": "Nurse"})
    assert 0.5 <= max(scores(nurse, other)) < 0.9


def test_a_junior_and_a_senior_are_not_joined_through_a_record_with_no_mark():
    subjects = [
        Subject(str(n), "Emeka", suffix=mark, **TWINS, **PHONE) for n, mark in enumerate(["Jr", None, None, "Sr"])
    ]
    assert not any({"0", "3"} <= set(group.record_ids) for group in find_duplicates(CONTACTS, subjects).groups)


@pytest.mark.parametrize("mark", ["Filho", "Neto", "(hijo)"])
def test_a_son_is_marked_in_portuguese_and_spanish_too(mark):
    father = PHONE | {"first_name": "João", "last_name": "Quaresma", "street": "Rua Augusta 10", "city": "Santos"}
    son = father | {"last_name": f"Quaresma {mark}"}
    assert is_sure(son, son)
    assert not is_sure(father, son)


def test_a_first_name_a_town_and_nearly_a_birth_date_do_not_make_two_last_names_one():
    """Where last names are often wrong, the odds alone would allow it."""
    maker, others = Maker(1), []
    for _ in range(300):
        one = {"first_name": maker.word(), "birth_date": maker.birth_date(), "phones": (maker.phone(),)}
        one |= {"city": maker.word(), "job_title": maker.word()}
        others += [one | {"last_name": maker.last_name()}, one | {"last_name": maker.last_name()}]
    both = {"first_name": "Wilfrid", "city": "Sheffield", "job_title": "Footballer"}
    wake, clegg = {"last_name": "Wake", "birth_date": "1952-05-21"}, {"last_name": "Clegg", "birth_date": "1952-04-21"}
    assert 0.5 <= max(scores(both | wake, both | clegg, others=others)) < 0.9


def test_two_records_with_nothing_in_common_are_not_merged_for_a_third_that_is_in_doubt():
    housed = {"last_name": "Quaresma", "street": "14 Alder Lane", "city": "Bristol", "job_title": "Cooper"}
    reached = PHONE | {"birth_date": "1971-04-09"}
    assert 0.5 <= max(scores(housed | reached | {"first_name": "Wilfrid"}, housed, reached)) < 0.9


def test_many_clean_copies_do_not_teach_that_a_first_name_is_never_two_slips_off():
    maker, others = Maker(1), []
    for _ in range(2000):
        one = {"first_name": maker.word(), "last_name": maker.last_name(), "birth_date": maker.birth_date()}
        others += [one] * 5
    pair = (TWINS | PHONE | {"first_name": name} for name in ("Margarejtta", "Marge"))
    assert 0.5 <= max(scores(*pair, others=others), default=0) < 0.9
