"""Which record a row goes to, and what it does there."""

import pytest

from tests.imports.support import SAMPLES, counts
from tests.support.events import events
from tests.support.merges import merge


def names(importer):
    return [contact["first_name"] for contact in importer.contacts()]


def test_blanks_never_erase_lists_unite_and_an_opt_out_never_clears(run, importer):
    header = "ID,Name,Email,Job Title,Street,City,Tags,Unsubscribed,Plan,Desk\n"
    run(header + "1,Ann Lee,a@example.com,Buyer,1 Quay,Oslo,VIP,yes,Gold,4\n")

    assert run(header + "1,Ann Lee,b@example.com,,,Bergen,vip;New,no,,5\n") == counts(updated=1)

    [ann] = importer.contacts()
    assert (ann["emails"], ann["tags"]) == (["a@example.com", "b@example.com"], ["VIP", "New"])
    assert (ann["job_title"], ann["email_opt_out"], ann["version"]) == ("Buyer", True, 2)
    assert (ann["address"]["street"], ann["address"]["city"]) == ("1 Quay", "Bergen")
    assert (ann["custom"], ann["external_ids"]) == ({"Plan": "Gold", "Desk": "5"}, [{"source": "import", "id": "1"}])


def test_a_value_can_change_and_change_back(run, importer):
    for title in "Buyer", "Boss", "Buyer":
        run(f"ID,Name,Job Title\n1,Ann,{title}\n")
        assert importer.contacts()[0]["job_title"] == title


def test_files_from_two_systems_imported_in_turn_settle(run, importer):
    files = "Name,Email,Job Title\nAnn,a@example.com,Buyer\n", "Email,Name,Title,City\na@example.com,Ann,Boss,Oslo\n"
    assert [run(each) for each in files * 2] == [counts(created=1), counts(updated=1), *[counts(unchanged=1)] * 2]


def test_a_file_of_fewer_columns_does_not_make_the_others_new_again(run, api, importer):
    whole = "ID,Name,Job Title\n1,Ann,Buyer\n"
    run(whole)
    run("ID,Name,City\n1,Ann,Oslo\n")
    api.patch(f"/contacts/{importer.contacts()[0]['id']}", {"job_title": "Boss"})
    assert run(whole) == counts(unchanged=1)


def test_two_files_that_both_count_from_one_never_overwrite_each_other(run, importer):
    run("ID,Name,City\n1,Ann Lee,Oslo\n2,,Rome\n")
    other = "ID,Name,City\n1,Ann Ray,Bern\n2,,Graz\n3,Cy,Lund\n"
    path = importer.upload(other)

    assert importer.finish(path)["counts"] == counts(created=1, rejected=2)

    assert "--source" in importer.api.items(f"{path}/rejects")[0]["reason"]
    assert run(importer.pages(f"{path}/rejects-file"), source="other") == counts(created=2)
    assert [each["address"]["city"] for each in importer.contacts()] == ["Oslo", "Rome", "Lund", "Bern", "Graz"]
    assert importer.contacts()[-1]["custom"] == {}


def test_with_a_named_source_an_id_alone_decides(run, importer):
    run("ID,Name,Email\n1,Ann,a@example.com\n", source="crm")
    assert run("ID,Name,Email\n1,Bo,b@example.com\n2,Ann,a@example.com\n", source="CRM") == counts(created=1, updated=1)
    assert names(importer) == ["Bo", "Ann"]


def test_an_id_twice_in_a_file_with_two_names_is_never_silent(run):
    assert run("ID,Name\n1,Ann\n1,Bo\n") == counts(created=1, rejected=1)
    assert run("ID,Name\n1,Ann\n1,Bo\n", source="crm") == counts(created=1, updated=1, warnings=1)


def test_a_row_with_no_id_matches_the_one_holder_of_its_email_whose_name_fits(run, api, importer):
    api.contact(first_name="Zoë", last_name="Lee", emails=["home@example.com"])
    api.contact(first_name="Bo", last_name="Lee", emails=["home@example.com"])
    rows = "First Name,Last Name,Email,City\nZOE,,HOME@example.com,Oslo\n"
    rows += "Cy,Lee,home@example.com,\n,Lee,home@example.com,\n"

    assert run(rows) == counts(updated=1, created=2, warnings=2)
    assert run(rows) == counts(unchanged=3)
    assert names(importer) == ["Zoë", "Bo", "Cy", None]


BRANCHES = (SAMPLES / "branches-one-domain.csv").read_text()
FATHER_AND_SON = (SAMPLES / "jr-sr-one-email.csv").read_text()


def upside_down(content):
    header, *rows = content.splitlines()
    return "\n".join([header, *reversed(rows)])


def test_branches_with_one_website_stay_separate(run, importer):
    assert run(BRANCHES) == counts(created=3, warnings=2)
    assert run(BRANCHES) == run(upside_down(BRANCHES)) == counts(unchanged=3)
    assert [each["address"]["city"] for each in importer.organizations()] == ["Oakland", "Seattle", "Miami"]


def test_a_father_and_son_with_one_email_stay_separate(run, importer):
    assert run(FATHER_AND_SON) == counts(created=2, warnings=1)
    assert run(FATHER_AND_SON) == run(upside_down(FATHER_AND_SON)) == counts(unchanged=2)
    assert [each["birth_date"] for each in importer.contacts()] == ["1951-03-14", "1983-10-22"]


@pytest.mark.parametrize("together", [True, False], ids=["one file", "two files"])
@pytest.mark.parametrize(
    ("header", "shared", "one", "other"),
    [
        ("Name,Email,NAME_SUFFIX", "Al Ray,al@example.com", "Sr.", "Jr."),
        ("Name,Email,Suffix", "Al Ray,al@example.com", "", "Jr."),
        ("Name,Email,Birthday", "Al Ray,al@example.com", "1984-03-09", "1984-11-22"),
        ("Email,Birthday", "al@example.com", "1984-03-09", "1990-01-21"),
        ("Name,Email,Phone", "Al Ray,al@example.com", "+14155552671 ext. 1", "+14155552671 ext. 2"),
        ("Email,Phone", "info@example.com", "+14155552671", "+12065550113"),
        ("Name,Website,Phone", "Acme,acme.example", "+14155552671", "+14155552672"),
        ("Name,Website,Street", "Acme,acme.example", "1 Quay", "90 Quay"),
        ("Name,Website,City,Zip", "Acme,acme.example,Oslo", "0150", "0484"),
        ("Name,Website,Country", "Acme,acme.example", "Norway", "Sweden"),
        ("Company Name,Phone", "Acme", "+14155552671", "+12065550113"),
        ("Name,Website,City,State", "Acme,acme.example,Portland", "OR", "ME"),
        ("Name,Website,State", "Acme,acme.example", "Texas", "Ohio"),
        ("Name,Website,Street", "Acme,acme.example", "1 Main St Suite 100", "1 Main St Suite 900"),
        ("Name,Website,Street,Phone", "Acme,acme.example,1 Main St", "+14155552671", "+12065550113"),
        ("Name,Email,Job Title", "Ann Lee,hello@annlee.example", "Designer", "Founder"),
        ("Name,Email,Company", "John Smith,info@group.example", "Alpha", "Beta"),
        ("First Name,Last Name,Email,Middle Name", "George,Bush,b@example.com", "Herbert", "Walker"),
    ],
)
def test_rows_that_differ_are_two_records(run, together, header, shared, one, other):
    both = f"{header}\n{shared},{one}\n{shared},{other}\n"
    if not together:
        run(f"{header}\n{shared},{one}\n")
    assert run(both) == (counts(created=2, warnings=1) if together else counts(created=1, unchanged=1, warnings=1))
    assert run(both) == counts(unchanged=2)


@pytest.mark.parametrize(
    ("header", "shared", "one", "other"),
    [
        ("Name,Website,State", "Acme,acme.example", "Texas", "Ohio"),
        ("Name,Website,Street", "Acme,acme.example", "1 Quay", "9 Pike Rd"),
        ("Name,Website,Phone", "Acme,acme.example", "+14155552671", "+12065550113"),
        ("Name,Email,Company", "John Smith,info@group.example", "Alpha", "Beta"),
        ("First Name,Last Name,Email,Middle Name", "George,Bush,b@example.com", "Herbert", "Walker"),
    ],
)
def test_a_later_files_row_that_differs_is_a_new_record_and_names_the_other(api, importer, header, shared, one, other):
    importer.run(f"{header}\n{shared},{one}\n")
    [first] = importer.contacts() or importer.organizations()
    path = importer.upload(f"{header}\n{shared},{other}\n")

    assert importer.finish(path)["counts"] == counts(created=1, warnings=1)
    assert first["id"] in api.items(f"{path}/warnings")[0]["reason"]


@pytest.mark.parametrize(
    ("header", "shared", "values"),
    [
        ("Name,Website,Street,Phone", "Acme,acme.example,1 Main St", ["+14155552671", "+12065550113", "+13055550111"]),
        ("Name,Website,Street", "Acme,acme.example", ["1 Main St Suite 100", "1 Main St Suite 900"]),
        ("Name,Website,State", "Acme,acme.example", ["OR", "Oregon"]),
        ("Name,Email,Job Title", "Ann Lee,hello@annlee.example", ["Designer", "Founder", "Owner"]),
        ("Name,Email,Phone", "Ann Lee,ann@example.com", ["+14155552671 x12", "+14155552671 x14"]),
        ("First Name,Last Name,Email,Middle Name", "George,Bush,b@example.com", ["H.", "Herbert"]),
    ],
)
def test_a_value_that_changes_between_files_updates_a_record_that_otherwise_agrees(run, header, shared, values):
    first, *later = (run(f"{header}\n{shared},{value}\n") for value in values)
    assert (first, later) == (counts(created=1), [counts(updated=1)] * len(later))


def test_one_of_several_branches_may_change_its_phone(run):
    run(BRANCHES)
    assert run(BRANCHES.replace("+12065550113", "+12064449000")) == counts(updated=1, unchanged=2)


def test_a_new_row_at_a_branchs_address_is_not_taken_for_a_change_to_it(run):
    run(BRANCHES)
    kiosk = "Harbour Coffee,harbourcoffee.example,+12064449000,9 Pike Rd,Seattle\n"
    assert run(BRANCHES + kiosk) == counts(unchanged=3, created=1, warnings=1)


def test_two_rows_of_a_file_are_two_records_even_if_the_new_one_comes_first(run, importer):
    header, old, new = "Name,Website,Street,Phone\n", "+14155552671\n", "+12065550113\n"
    old, new = (f"Acme,acme.example,1 Main St,{phone}" for phone in (old, new))
    run(header + old)
    run(header + new + old)
    assert len(importer.organizations()) == 2
    assert run(header + new + old) == counts(unchanged=2)


def acme_in(*cities, staff):
    return "Name,Website,City,Staff\n" + "".join(f"Acme,acme.example,{city},{staff[city]}\n" for city in cities)


def test_a_row_that_was_doubled_keeps_its_record_up_to_date_after_the_merge(run, api, importer):
    run(acme_in("Boston", staff={"Boston": 10}))
    run(acme_in("Denver", staff={"Denver": 20}))
    merge(api, *importer.organizations())

    for staff in "30", "40":
        assert run(acme_in("Denver", staff={"Denver": staff})) == counts(updated=1)
        assert [each["custom"]["Staff"] for each in importer.organizations()] == [staff]


@pytest.mark.parametrize("cities", [("Boston", "Denver"), ("Denver", "Boston")])
def test_an_absorbed_row_replaces_nothing_while_the_survivors_row_is_still_in_the_file(run, api, importer, cities):
    run(acme_in("Boston", staff={"Boston": 10}))
    run(acme_in(*cities, staff={"Boston": 10, "Denver": 20}))
    merge(api, *importer.organizations())

    for staff in 30, 40:
        assert run(acme_in(*cities, staff={"Boston": 10, "Denver": staff})) == counts(unchanged=2)


def test_an_edited_export_moves_a_company(run, importer):
    run(acme_in("Boston", staff={"Boston": 10}))
    assert run(importer.pages("/export", kind="organization").replace("Boston", "Denver")) == counts(updated=1)
    assert [each["address"]["city"] for each in importer.organizations()] == ["Denver"]


def test_a_row_updates_only_the_stored_record_that_it_does_not_differ_from(run, api, importer):
    for born in "1983-10-22", "2012-05-06":
        api.contact(first_name="Al", emails=["al@example.com"], birth_date=born)
    rows = "Name,Email,Birthday,Job Title\nAl,al@example.com,1951-03-14,Retired\nAl,al@example.com,1983-10-22,Cook\n"
    assert run(rows) == counts(created=1, updated=1, warnings=1)
    assert [each["job_title"] for each in importer.contacts()] == ["Cook", None, "Retired"]


def test_someone_with_their_own_email_may_change_job_phone_and_home(run):
    header = "Name,Email,Job Title,Phone,Street,City\n"
    run(header + "Al Ray,al@example.com,Cook,+14155552671,1 Quay,Oslo\n")
    assert run(header + "Al Ray,al@example.com,Chef,+12065550113,9 Pike Rd,Rome\n") == counts(updated=1)


def test_a_list_of_bare_emails_reaches_someone_who_is_a_junior(run, importer):
    run("Name,Suffix,Email\nAl Ray,Jr.,al@example.com\n")
    assert run("Email,Unsubscribed\nal@example.com,yes\n") == counts(updated=1)


def test_a_row_that_fits_several_branches_updates_none(run):
    run(BRANCHES)
    row = "Company Name,Website,Tags\nHarbour Coffee,harbourcoffee.example,closed\n"
    assert (run(row), run(row)) == (counts(created=1, warnings=1), counts(unchanged=1))


def test_each_of_many_branches_is_found_again(run):
    def chain(tag):
        return "Name,Website,Street,Tags\n" + "".join(f"Acme,acme.example,{n} Quay,{tag}\n" for n in range(1, 15))

    assert (run(chain("old")), run(chain("new"))) == (counts(created=14, warnings=13), counts(updated=14))


def test_rows_that_differ_still_find_their_records_after_edits_and_merges(run, api, importer):
    run(BRANCHES)
    oakland, seattle, miami = importer.organizations()
    api.patch(f"/organizations/{oakland['id']}", {"address": {"city": "Reno"}, "phones": ["+17755550100"]})
    merge(api, seattle, miami)
    assert run(BRANCHES) == counts(unchanged=3)

    tagged = BRANCHES.replace("\n", ",Tags\n", 1).replace("Oakland", "Oakland,first")
    assert run(tagged) == counts(updated=1, unchanged=2)
    assert [(each["address"]["city"], each["tags"]) for each in importer.organizations()] == [
        ("Reno", ["first"]),
        ("Seattle", []),
    ]


def test_a_sons_value_can_change_and_change_back(run, importer):
    for title in "Cook", "Chef", "Cook":
        run(f"Name,Suffix,Email,Job Title\nAl Ray,Sr.,al@example.com,Retired\nAl Ray,Jr.,al@example.com,{title}\n")
        assert [each["job_title"] for each in importer.contacts()] == ["Retired", title]


def test_names_that_only_sound_alike_conflict(run):
    assert run("Last Name,Email\n张,a@example.com\n章,a@example.com\n") == counts(created=2, warnings=1)


def test_rows_for_one_person_in_one_file_make_one_record_and_settle(run, importer, sql):
    rows = "Name,Email,Job Title\nAnn,a@example.com,Buyer\nAnn,a@example.com,Boss\nAnn,a@example.com,Boss\n"
    assert run(rows) == counts(created=1, updated=1, unchanged=1)
    before = events(sql)
    assert run(rows) == counts(unchanged=3)
    assert (events(sql), importer.contacts()[0]["job_title"]) == (before, "Boss")


def test_rows_with_nothing_to_match_by_are_each_a_record_once(run):
    rows = "Name,City\nAnn,Oslo\nAnn,Oslo\nBo,Oslo\n"
    assert run(rows) == counts(created=3)
    assert run("CITY;NAME\nOslo;Bo\n" + "Oslo;Ann\n" * 3) == counts(created=1, unchanged=3)


def test_importing_again_undoes_no_edit_but_brings_back_a_deleted_record(run, api, importer):
    rows = "ID,Name,Job Title,Tags\n1,Ann,Buyer,VIP\n2,Bo,,\n"
    run(rows)
    ann, bo = importer.contacts()
    edited = api.patch(f"/contacts/{ann['id']}", {"job_title": "Boss", "tags": []})
    api.delete(f"/contacts/{bo['id']}")

    assert run(rows) == counts(unchanged=1, created=1)
    assert importer.contacts()[0] == edited


@pytest.mark.parametrize("id", ["ID", "Shoe size"])
def test_importing_again_after_merges_revives_nothing_and_undoes_no_choice(run, api, importer, sql, id):
    rows = (
        f"{id},Name,Email,Job Title,Company,Unsubscribed\n"
        "1,Robert Lee,r@example.com,Buyer,Acme,no\n2,Bob Lee,b@example.com,Boss,Acme Ltd,yes\n3,B Li,,Clerk,Acme,no\n"
    )
    run(rows)
    robert, bob, li = importer.contacts()
    merge(api, bob, li)
    merge(api, robert, bob, choices={"job_title": bob})
    merge(api, *importer.organizations())
    before = importer.contacts(), importer.organizations(), events(sql)

    assert run(rows) == counts(unchanged=3)
    assert (importer.contacts(), importer.organizations(), events(sql)) == before

    assert run(
        f"{id},Name,Email,Job Title,Company,Unsubscribed,City\n1,Robert Lee,r@example.com,Buyer,Acme,no,Oslo\n"
    ) == counts(updated=1)
    [survivor] = importer.contacts()
    assert (survivor["job_title"], survivor["email_opt_out"], survivor["address"]["city"]) == ("Boss", True, "Oslo")


@pytest.mark.parametrize("made_by", ["import", "API"])
def test_an_absorbed_records_row_only_fills_blanks(run, api, importer, made_by):
    if made_by == "import":
        run("ID,First Name,Job Title\n1,Ann,Buyer\n2,Ann,Clerk\n")
    else:
        for id, title in ("1", "Buyer"), ("2", "Clerk"):
            api.contact(first_name="Ann", job_title=title, external_ids=[{"source": "import", "id": id}])
    merge(api, *importer.contacts())

    for born in "1984-03-09", "1990-01-01":
        run(f"ID,First Name,Job Title,Born\n2,Ann,Intern {born},{born}\n")
        assert [(each["job_title"], each["birth_date"]) for each in importer.contacts()] == [("Buyer", "1984-03-09")]
    run("ID,First Name,Job Title\n1,Ann,Boss\n")
    assert importer.contacts()[0]["job_title"] == "Boss"


def test_another_files_row_is_not_lost_on_an_absorbed_records_id(run, api, importer):
    run("ID,Name\n1,Ann Lee\n2,Anne Lee\n")
    merge(api, *importer.contacts())
    assert run("ID,Name\n2,Bo Ray\n3,Cy Ray\n") == counts(created=1, rejected=1)


def test_importing_again_with_a_country_completes_the_phones(run, importer):
    rows = "Name,Phone\nAnn,020 7946 0018\n"
    assert (run(rows), run(rows, country="GB")) == (counts(created=1, warnings=1), counts(updated=1))
    assert importer.contacts()[0]["phones"] == ["+442079460018"]


def test_a_company_links_to_the_organization_of_that_name_even_after_a_merge(run, api, importer):
    acme = merge(api, api.organization(name="Acme"), api.organization(name="Acme Ltd"))

    run("Name,Company\nAnn,ACME\nBo,acme  ltd\nCy,O'Reed\nDi,o’reed\n,Nobody's\n")

    _, reed = importer.organizations()
    assert [each["organizations"][0]["id"] for each in importer.contacts()] == [acme["id"]] * 2 + [reed["id"]] * 2


def test_an_organization_made_from_a_company_column_is_filled_by_its_own_row(run, importer):
    run("Name,Company\nAnn,Acme\n")
    assert run("Account ID,Account Name,Website\n7,Acme,https://www.acme.example/\n8,Acme,\n") == counts(
        updated=1, created=1
    )
    assert [each["domains"] for each in importer.organizations()] == [["www.acme.example"], []]


def test_an_organization_with_no_id_matches_by_domain_or_by_a_name_that_nothing_contradicts(run, api):
    api.organization(name="Acme", domains=["acme.example"], address={"city": "Oslo"})
    rows = "Name,Domain,City,Tags\n,www.acme.example,,a\nACME,,Oslo,b\nAcme,,Rome,\nAcme,other.example,Bern,\n"
    assert run(rows) == counts(updated=2, created=2, warnings=2)


def test_a_parent_may_come_after_its_child_and_never_makes_a_loop(run, importer):
    rows = "ID,Name,Parent Account\n1,Shop,Group\n2,Group,Shop\n3,Solo,Solo\n"
    assert run(rows) == counts(created=3, warnings=2)
    by_name = {each["name"]: each for each in importer.organizations()}
    assert {name: each["parent_id"] for name, each in by_name.items()} == {
        "Shop": by_name["Group"]["id"],
        "Group": None,
        "Solo": None,
    }


def test_a_contact_links_by_its_accounts_id(run, importer):
    contacts = "Id,LastName,AccountId\n003A,Lee,001B\n"
    assert run(contacts) == counts(created=1, warnings=1)
    run("Id,Name\n001B,Acme\n", kind="organization")
    assert run(contacts) == counts(updated=1)
    assert importer.contacts()[0]["organizations"] == [{"id": importer.organizations()[0]["id"], "role": None}]


def test_a_record_over_the_limit_costs_only_its_own_row(run, importer):
    assert run(f"Name,Company,Note\nAnn,Acme,{'x' * 140_000}\nBo,,\n") == counts(created=1, rejected=1)
    assert importer.organizations() == []


def test_another_workspace_is_never_matched(run, stranger, importer):
    theirs = stranger.contact(first_name="Ann", emails=["a@example.com"])
    acme = stranger.organization(name="Acme")
    rows = f'{{"id": "{theirs["id"]}", "first_name": "Bo", "organizations": [{{"id": "{acme["id"]}"}}]}}\n'
    assert run(rows + '{"email": "a@example.com", "company": "Acme"}') == counts(created=2)
    assert (stranger.items("/contacts"), len(importer.organizations())) == ([theirs], 2)


def test_a_birthday_without_its_year_does_not_replace_the_whole_date(importer):
    importer.run("Id,Name,Birthday\n1,Ann Lee,1984-03-14\n")
    importer.run("Id,Name,Birthday\n1,Ann Lee,--03-14\n")
    assert [contact["birth_date"] for contact in importer.contacts()] == ["1984-03-14"]
