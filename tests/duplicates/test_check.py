import subprocess
import sys

import pytest

from onefold.duplicates.matching.vocabulary import SALUTATIONS
from tests.imports.support import Importer

HOME = {"street": "14 Alder Lane", "city": "Bristol", "postal_code": "BS1 4DJ"}
ROBERT = {
    "first_name": "Robert",
    "last_name": "Núñez-Oakley",
    "emails": ["rob@oakley.example"],
    "phones": ["+44 117 496 0123"],
    "birth_date": "1971-04-09",
    "address": HOME,
}


def matches(api, kind="contacts", **fields):
    return [match["record_id"] for match in api.post(f"/{kind}/check", fields, expect=200)["data"]]


@pytest.mark.parametrize(
    "again",
    [
        {"emails": ["ROB@oakley.example"]},
        {"first_name": "Robert", "last_name": "Nunez Oakley"},
        {"first_name": "Nunez-Oakley", "last_name": "Robert"},
        {"first_name": "Bob", "last_name": "Nunez-Oakley", "address": {"city": "Bristol"}},
        {"first_name": "Robret", "last_name": "Nunes-Okley", "phones": ["0117 496 0123"]},
        {"first_name": "Robret", "last_name": "Nunes-Okley", "birth_date": "1971-04-09"},
        {"first_name": "Robret", "last_name": "Nunes-Okley", "address": HOME | {"street": "14 Alder Ln."}},
    ],
)
def test_an_unsaved_record_is_found_by_whatever_it_shares_without_a_scan(api, again):
    saved = api.contact(**ROBERT)
    assert matches(api, **again) == [saved["id"]]
    assert len(api.items("/contacts")) == 1


def test_a_match_has_a_name_a_score_and_reasons(api):
    api.contact(**ROBERT)
    [match] = api.post("/contacts/check", ROBERT | {"first_name": "Bob"})["data"]
    assert match["name"] == "Robert Núñez-Oakley"
    assert match["score"] > 0.99
    assert {"One first name is short for the other", "Same email"} <= set(match["reasons"])


def test_a_twin_is_no_match(api):
    api.contact(**ROBERT)
    assert matches(api, **ROBERT | {"first_name": "Helen", "emails": []}) == []


@pytest.mark.parametrize(
    ("other", "words"),
    [({"first_name": "Robret", "emails": []}, "twins"), ({"birth_date": None, "emails": ["rn@aol.com"]}, "parent")],
)
def test_a_match_that_could_be_a_relative_says_so_and_is_not_sure(api, other, words):
    api.contact(**ROBERT)
    [match] = api.post("/contacts/check", ROBERT | other)["data"]
    assert match["score"] < 0.9
    assert words in match["reasons"][-1]


@pytest.mark.parametrize("column", ["Suffix", "Name Suffix"])
def test_a_generation_that_an_import_kept_in_custom_tells_father_from_son(api, column):
    father = ROBERT | {"birth_date": None, "custom": {column: "Sr."}}
    saved = api.contact(**father)
    assert matches(api, **father) == [saved["id"]]
    assert matches(api, **father | {"custom": {column: "Jr."}}) == []


@pytest.mark.parametrize("column", ["Salutation", "Name Prefix", "Name"])
def test_a_salutation_that_an_import_kept_in_custom_tells_husband_from_wife(api, column):
    titled = {api.contact(**ROBERT, custom={column: f"{title.title()}."})["id"]: title for title in SALUTATIONS}
    for title in "mr", "mrs":
        check = api.post("/contacts/check", ROBERT | {"custom": {column: title}})["data"]
        sure = {titled[match["record_id"]] for match in check if match["score"] >= 0.9}
        assert sure == {each for each, meaning in SALUTATIONS.items() if meaning == title}


def test_an_empty_record_matches_nothing(api):
    api.contact(**ROBERT)
    api.organization(name="Acme")
    assert matches(api) == matches(api, "organizations") == matches(api, first_name="&|!:*'\\") == []


def test_another_workspace_is_not_looked_at(api, stranger):
    organization = stranger.organization(name="Oakley")
    theirs = stranger.contact(**ROBERT, organizations=[{"id": organization["id"]}])
    assert matches(api, **ROBERT, organizations=[{"id": organization["id"]}]) == []
    api.get(f"/contacts/{theirs['id']}/duplicates", expect=404)


def test_a_saved_record_matches_neither_itself_nor_what_it_was_said_not_to_be(api, copies):
    one, other, third = copies(3)
    api.post("/not-duplicates", {"record_ids": [third, one]})
    assert [match["record_id"] for match in api.items(f"/contacts/{one}/duplicates")] == [other]


def test_a_record_that_fits_several_different_people_matches_none(api):
    for year in 1950, 1961, 1972:
        api.contact(first_name="Ingrid", last_name="Halvorsen", birth_date=f"{year}-0{year % 10 + 1}-1{year % 10}")
    assert matches(api, first_name="Ingrid", last_name="Halvorsen") == []


def test_a_colleague_is_found_among_hundreds_on_one_switchboard(api):
    staff = [{"first_name": "Pat", "last_name": f"Clerk{n:03}x{n}", "phones": ["212 555 0100"]} for n in range(300)]
    api.post("/contacts/batch", {"data": staff})
    saved = api.contact(first_name="Ingrid", last_name="Halvorsen", phones=["212 555 0100"])
    assert matches(api, first_name="Ingird", last_name="Halvorsen", phones=["(212) 555-0100"]) == [saved["id"]]


def test_an_organization_is_found_but_not_its_branch(api):
    site = {"street": "200 Harbor Boulevard", "city": "Tacoma"}
    saved = api.organization(name="Bluefin Logistics, Inc.", domains=["bluefin.example"], address=site)
    assert matches(api, "organizations", name="The Bluefin Logistics LLC") == [saved["id"]]
    assert matches(api, "organizations", name="Bluefn Logistics") == [saved["id"]]
    branch = {"domains": ["bluefin.example"], "address": site | {"street": "9 Mill Road"}}
    assert matches(api, "organizations", name="Bluefin Logistics", **branch) == []


def test_a_check_scores_a_pair_as_the_scan_did(api, scan):
    one = api.contact(first_name="Ingrid", last_name="Halvorsen", address={"city": "Bergen"}, job_title="Buyer")
    api.contact(first_name="Halvorsen", last_name="Ingird", address={"city": "Bergen"}, job_title="Nurse")
    [group] = scan()
    [match] = api.items(f"/contacts/{one['id']}/duplicates")
    assert 0.5 < group["score"] < 0.99
    assert (match["score"], match["reasons"]) == (pytest.approx(group["score"], abs=0.001), group["reasons"])


def test_only_a_scan_or_a_check_loads_numpy():
    light = "onefold.app, onefold.duplicates.worker, onefold.imports.rows.differences"
    subprocess.run([sys.executable, "-c", f"import sys, {light}; sys.exit('numpy' in sys.modules)"], check=True)


def test_an_import_takes_no_social_page_for_a_domain(api):
    Importer(api).run("Company Name,Website\nElm Dental,https://m.facebook.com/elm\nMeta,https://facebook.com/\n")
    found = {each["name"]: (each["domains"], "/elm" in str(each["custom"])) for each in api.items("/organizations")}
    assert found == {"Elm Dental": ([], True), "Meta": (["facebook.com"], False)}


def test_a_firm_is_found_whichever_side_its_legal_form_is_joined_to(api):
    saved = api.organization(name="株式会社青葉精機")
    assert matches(api, "organizations", name="青葉精機株式会社") == [saved["id"]]
