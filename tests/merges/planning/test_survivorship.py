import pytest

from tests.imports.support import Importer
from tests.support.merges import merge, path_of, plan


@pytest.fixture
def titled(api, clock):
    """The survivor is neither the first made, nor the last to get its title, nor the one with the longest title."""
    contacts = {}
    for title in "Oldest", "Newest", "Survivor", "Very much the longest":
        contacts[title] = api.contact(job_title=title, custom={"title": title}) if title != "Newest" else api.contact()
        clock.advance(minutes=1)
    api.patch(path_of(contacts["Newest"]), {"job_title": "Newest", "custom": {"title": "Newest"}})
    return [contacts.pop("Survivor"), *contacts.values()]


@pytest.mark.parametrize(
    ("rule", "winner"),
    [("survivor", "Survivor"), ("newest", "Newest"), ("oldest", "Oldest"), ("longest", "Very much the longest")],
)
def test_a_workspaces_rule_decides_and_a_choice_overrules_it(api, titled, rule, winner):
    api.put("/survivorship-rules", {"contact": {"job_title": rule, "custom.title": rule}})
    made = plan(api, *titled)
    assert (made["result"]["job_title"], made["result"]["custom"]) == (winner, {"title": winner})
    assert {conflict["decided_by"] for conflict in made["conflicts"]} == {rule}
    assert merge(api, *titled, choices={"job_title": titled[1]})["job_title"] == "Oldest"


def test_a_blank_survivor_takes_the_value_that_was_set_last(api, titled):
    assert merge(api, api.contact(), *titled)["job_title"] == "Newest"


@pytest.fixture
def careers(api, clock):
    """One contact has been an intern for 300 days, and another the CEO since yesterday."""
    intern = api.contact(job_title="Intern", custom={"title": "Intern"}, emails=["old@example.com"])
    clock.advance(days=299)
    chief = api.contact(job_title="CEO", custom={"title": "CEO"})
    clock.advance(days=1)
    return intern, chief


def titles(api, rule, *records):
    api.put("/survivorship-rules", {"contact": {"job_title": rule, "custom.title": rule}})
    result = plan(api, *records)["result"]
    return {result["job_title"], result["custom"]["title"]}


@pytest.mark.parametrize("touch", ["tag", "another field", "another custom key", "import", "merge", "absorption"])
def test_touching_a_record_does_not_make_its_other_values_newer(api, careers, touch):
    intern, chief = careers
    match touch:
        case "tag":
            api.patch(path_of(intern), {"tags": ["touched"]})
        case "another field":
            api.patch(path_of(intern), {"last_name": "King", "job_title": "Intern"})
        case "another custom key":
            api.patch(path_of(intern), {"custom": {"title": "Intern", "tier": 1}})
        case "import":
            Importer(api).run("Email,Job Title,Tier\nold@example.com,Intern,gold\n")
        case "merge":
            merge(api, intern, api.contact(last_name="King"))
        case "absorption":
            intern = merge(api, api.contact(), intern)
    assert api.get(path_of(intern))["updated_at"] > chief["updated_at"]
    assert titles(api, "newest", intern, chief) == titles(api, "survivor", api.contact(), intern, chief) == {"CEO"}
    assert titles(api, "oldest", chief, intern) == {"Intern"}


@pytest.mark.parametrize("how", ["edit", "import", "merge"])
def test_a_value_that_an_old_record_got_today_is_the_newest_and_not_the_oldest(api, careers, how):
    intern, chief = careers
    chair = {"job_title": "Chair", "custom": {"title": "Chair"}}
    if how == "edit":
        api.patch(path_of(intern), chair)
    elif how == "import":
        Importer(api).run("Email,Job Title\nold@example.com,Chair\n")
        api.patch(path_of(intern), {"custom": chair["custom"]})
    else:
        other = api.contact(**chair)
        merge(api, intern, other, choices={"job_title": other, "custom.title": other})
    assert (titles(api, "newest", chief, intern), titles(api, "oldest", intern, chief)) == ({"Chair"}, {"CEO"})


@pytest.mark.parametrize("rule", ["newest", "oldest"])
def test_a_value_that_two_records_agree_on_wins_whatever_the_order_of_merging(api, careers, rule):
    intern, chief = careers
    again = api.contact(job_title="Intern", custom={"title": "Intern"})
    assert titles(api, rule, chief, intern, again) == {"Intern"}
    survivor = merge(api, *(intern, again) if rule == "newest" else (again, intern))
    assert titles(api, rule, chief, survivor) == {"Intern"}


def test_following_a_merged_parent_does_not_set_the_parent_anew(api, clock):
    first, second = api.organization(), api.organization()
    old = api.organization(parent_id=first["id"])
    clock.advance(days=1)
    new = api.organization(parent_id=second["id"])
    clock.advance(days=1)
    merge(api, api.organization(), first)
    assert plan(api, api.organization(), old, new)["result"]["parent_id"] == second["id"]


def test_the_times_of_a_record_go_with_it(api, sql, careers):
    for record in careers:
        api.patch(path_of(record), {"custom": {"diagnosis": 1}})
    api.delete(path_of(merge(api, *careers)))
    assert sql("SELECT id FROM onefold.field_times") == []


@pytest.mark.parametrize("rule", ["survivor", "newest", "oldest", "longest"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_birthday_gives_way_to_the_same_day_with_its_year(api, rule, order):
    api.put("/survivorship-rules", {"contact": {"birth_date": rule}})
    made = plan(api, *[api.contact(birth_date=date) for date in ("--03-14", "1984-03-14")[::order]])
    assert (made["result"]["birth_date"], made["conflicts"], made["dropped"]) == ("1984-03-14", [], [])


def test_a_birthday_gives_way_to_no_other_day_and_can_still_be_chosen(api):
    day, whole, other = (api.contact(birth_date=date) for date in ("--03-14", "1984-03-14", "1990-07-01"))
    assert plan(api, day, other)["result"]["birth_date"] == "--03-14"
    made = plan(api, day, whole, other)
    assert (made["result"]["birth_date"], [each["value"] for each in made["dropped"]]) == ("1984-03-14", ["1990-07-01"])
    chosen = plan(api, whole, day, choices={"birth_date": day})
    assert (chosen["result"]["birth_date"], chosen["dropped"][0]["value"]) == ("--03-14", "1984-03-14")


def test_rules_are_per_kind_and_workspace_and_never_for_opt_outs_or_lists(api, stranger):
    api.put("/survivorship-rules", {"contact": {"job_title": "newest"}})
    api.put("/survivorship-rules", {"organization": {"name": "longest"}})
    for field in "email_opt_out", "emails", "nothing":
        api.put("/survivorship-rules", {"contact": {field: "newest"}}, expect=422)
    assert api.get("/survivorship-rules") == {"contact": {"job_title": "newest"}, "organization": {"name": "longest"}}
    assert stranger.get("/survivorship-rules") == {"contact": {}, "organization": {}}


@pytest.mark.parametrize("value", [0, False, 0.0])
def test_zero_and_false_fill_a_null(api, value):
    survivor, other = api.contact(custom={"score": None}), api.contact(custom={"score": value})
    assert plan(api, survivor, other)["conflicts"] == []
    assert repr(merge(api, survivor, other)["custom"]["score"]) == repr(value)


@pytest.mark.parametrize(("ours", "theirs"), [(0, 1), (False, True), (0, False), (1, True)])
def test_zero_and_false_are_values_that_conflict_and_win(api, ours, theirs):
    survivor, other = api.contact(custom={"score": ours}), api.contact(custom={"score": theirs})
    (conflict,) = plan(api, survivor, other)["conflicts"]
    assert (conflict["field"], repr([each["value"] for each in conflict["candidates"]])) == (
        "custom.score",
        repr([ours, theirs]),
    )
    assert repr(merge(api, survivor, other)["custom"]["score"]) == repr(ours)


def test_an_address_is_taken_whole_and_custom_fields_key_by_key(api):
    survivor = api.contact(address={"city": "Oslo"}, custom={"a": 1, "b": {"x": 1}, "a.b": []})
    other = api.contact(address={"street": "1 Quay", "city": "Cork"}, custom={"b": {"y": 2}, "c": 2**70})
    merged = merge(api, survivor, other)
    assert merged["address"] == survivor["address"]
    assert merged["custom"] == {"a": 1, "b": {"x": 1}, "a.b": [], "c": 2**70}


def test_lists_are_united_with_the_survivors_first_and_every_value_still_finds_it(api):
    survivor = api.contact(emails=["b@example.com"], phones=["+1 415 555 2671"], tags=["VIP"])
    other = api.contact(
        emails=["a@example.com", "B@Example.com"],
        phones=["(415) 555-2671", "+14155552671 ext. 9"],
        tags=["vip", "Fair"],
        external_ids=[{"source": "crm", "id": "7"}],
    )
    merged = merge(api, survivor, other)
    assert merged["emails"] == ["b@example.com", "a@example.com"]
    assert merged["phones"] == ["+1 415 555 2671", "+14155552671 ext. 9"]
    assert merged["tags"] == ["VIP", "Fair"]
    for query in {"email": "a@example.com"}, {"email": "b@example.com"}, {"source": "crm", "external_id": "7"}:
        assert api.items("/contacts", **query) == [merged]


def test_domains_are_united(api):
    survivor, other = api.organization(domains=["a.example"]), api.organization(domains=["WWW.A.example", "b.example"])
    assert merge(api, survivor, other)["domains"] == ["a.example", "b.example"]


def test_an_absorbed_contacts_opt_out_survives(api):
    assert merge(api, api.contact(), api.contact(), api.contact(email_opt_out=True))["email_opt_out"] is True
    assert api.items("/audit", action="merge.opt_out_overridden") == []


def test_a_choice_can_override_an_opt_out_and_is_audited(api):
    survivor = api.contact()
    merged = merge(api, survivor, api.contact(email_opt_out=True), choices={"email_opt_out": survivor})
    assert merged["email_opt_out"] is False
    assert [entry["subject_id"] for entry in api.items("/audit", action="merge.opt_out_overridden")] == [survivor["id"]]
