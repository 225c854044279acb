"""A workspace's matching rules."""

import pytest

from onefold.duplicates import worker
from onefold.duplicates.engine import scan as engine
from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.ruled import with_rules
from onefold.runtime import Deadline
from tests.support.tables import adopt

RULES = {"contact": {"must_agree": ["custom.Tenant"], "identifiers": ["custom.Tax ID"]}}
NONE = {"must_agree": [], "identifiers": []}
INGRID = {"first_name": "Ingrid", "last_name": "Halvorsen", "emails": ["ih@example.org"]}
RULED = with_rules(CONTACTS, ["custom.Tenant"], ["custom.Tax ID"])


def members(groups):
    return sorted(sorted(group["record_ids"]) for group in groups)


def grouped(*subjects):
    return sorted(sorted(group.record_ids) for group in engine.find_duplicates(RULED, subjects).groups)


def ingrid(id, tenant="", tax_id=""):
    return Subject(id, "Ingrid", "Halvorsen", emails=("ih@example.org",), ruled=((tenant,), (tax_id,)))


def test_rules_are_kept_for_each_kind_and_workspace(api, stranger):
    assert api.put("/matching-rules", RULES) == RULES | {"organization": NONE}
    api.put("/matching-rules", {"organization": {"must_agree": ["address.country"]}})
    assert api.get("/matching-rules")["contact"] == RULES["contact"]
    assert stranger.get("/matching-rules") == {"contact": NONE, "organization": NONE}


@pytest.mark.parametrize(
    ("rules", "field"),
    [
        ({"contact": {"must_agree": ["Tenant"]}}, "contact.must_agree.0"),
        ({"contact": {"must_agree": ["custom.A"], "identifiers": ["custom.A"]}}, "contact.identifiers.0"),
        ({"contact": {"must_match": []}}, "contact.must_match"),
        ({"lead": {}}, "lead"),
    ],
)
def test_a_wrong_rule_is_refused_by_name(api, rules, field):
    assert api.put("/matching-rules", rules, expect=422)["errors"][0]["field"] == field


@pytest.mark.parametrize("field", ["Tenant", "Tax ID"])
def test_records_that_differ_are_never_grouped_or_matched(api, scan, field):
    api.put("/matching-rules", RULES)
    customs = [{field: 12345}, {field.lower(): " 12345"}, {field: "12346"}]
    one, same, _ = (api.contact(**INGRID, custom=custom)["id"] for custom in customs)
    assert members(scan()) == [[one, same]]
    assert [match["record_id"] for match in api.items(f"/contacts/{one}/duplicates")] == [same]


@pytest.mark.parametrize("field", ["tenant", "tax_id"])
def test_a_blank_differs_from_nothing_and_joins_no_two_that_differ(field):
    a, blank, b = (ingrid(id, **{field: value}) for id, value in [("a", "471"), ("blank", ""), ("b", "472")])
    assert grouped(a, blank) == [["a", "blank"]]
    assert not any({"a", "b"} <= set(ids) for ids in grouped(a, blank, b))


def test_one_person_in_many_tenants_is_found_in_each():
    subjects = [ingrid(f"{tenant:03}/{copy}", str(tenant)) for copy in (0, 1) for tenant in range(120)]
    assert grouped(*subjects) == [[f"{tenant:03}/0", f"{tenant:03}/1"] for tenant in range(120)]


def test_a_shared_identifier_is_enough_in_a_scan_a_check_and_a_scan_of_the_changes(api, scan):
    api.put("/matching-rules", RULES)
    one = api.contact(first_name="Ingrid", last_name="Berg", custom={"Tax ID": "078-05-1120"})["id"]
    other = api.contact(first_name="Ingrid", last_name="Halvorsen", custom={"Tax ID": 78051120})["id"]
    [group] = scan()
    assert (members([group]), group["score"] > 0.9, "Same Tax ID" in group["reasons"]) == ([[one, other]], True, True)
    assert len(api.post("/contacts/check", {"custom": {"Tax ID": "078051120"}})["data"]) == 2
    new = [api.contact(custom={"Tax ID": id})["id"] for id in ("078 05 1120", "X-99", "x99")]
    assert members(scan(changes_only=True)) == [[one, other, new[0]], new[1:]]


@pytest.mark.parametrize(("placeholder", "holders"), [("123456789", 12), ("N/A", 2), ("000-00-0000", 2)])
def test_a_placeholder_neither_joins_records_nor_keeps_them_apart(placeholder, holders):
    crowd = [Subject(f"c{n}", "Anna", "bcdfghjklmnp"[n] * 5, ruled=((), (placeholder,))) for n in range(holders - 1)]
    assert grouped(*crowd, ingrid("a", tax_id=placeholder), ingrid("b", tax_id="471")) == [["a", "b"]]


def test_the_many_copies_of_one_person_do_not_make_an_identifier_a_placeholder():
    copies = [ingrid(str(n), tax_id="471")._replace(emails=("ih@example.org", f"{n}@aol.com")) for n in range(8)]
    assert grouped(*copies, ingrid("other", tax_id="472")) == [[each.id for each in copies]]


def test_new_rules_take_the_old_groups_away_at_once_and_scan_again(api, runtime, scan, copies):
    kept = copies(2, "Tomas", "Eriksen")
    for tenant in "ab":
        api.contact(**INGRID, custom={"Tenant": tenant})
    assert len(scan()) == 2
    api.put("/matching-rules", RULES)
    assert api.items("/duplicates") == []
    worker.work(runtime, Deadline(900))
    api.put("/matching-rules", RULES)
    assert members(api.items("/duplicates")) == [kept]


def test_a_scan_obeys_rules_that_were_set_while_it_ran(api, scan, monkeypatch):
    find_duplicates = engine.find_duplicates

    def overtaken(*arguments):
        api.put("/matching-rules", RULES)
        return find_duplicates(*arguments)

    for tenant in "ab":
        api.contact(**INGRID, custom={"Tenant": tenant})
    monkeypatch.setattr(engine, "find_duplicates", overtaken)
    assert scan() == []


def test_erasure_removes_a_scanned_identifier(api, sql, scan):
    api.put("/matching-rules", RULES)
    erased, kept = (api.contact(custom={"Tax ID": id})["id"] for id in ("471", "472"))
    scan()
    api.post(f"/contacts/{erased}/erase")
    assert sql("SELECT record_id FROM onefold.scanned_records") == [{"record_id": kept}]


def test_an_adopted_tables_rules_name_its_columns_even_hidden_ones(api, sql, scan):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, name text, email text, brand int, "Tax no" text);
           INSERT INTO customer VALUES (1, 'Ada Lovelace', 'ada@example.com', 1, NULL),
               (3, 'Bo Berg', NULL, 1, 'K-471'),
               (2, 'Ada Lovelace', 'ada@example.com', 2, NULL), (4, 'Bo Ravn', NULL, NULL, 'k471')""")
    adopt(api, "customer")
    api.put("/matching-rules", {"customer": {"must_agree": ["custom.brand"]}}, expect=422)
    api.put("/matching-rules", {"customer": {"must_agree": ["brand"], "identifiers": ["Tax no"]}})
    assert members(scan("customer")) == [["3", "4"]]

    sql("ALTER TABLE customer DROP brand")
    failed = api.post("/duplicate-scans", {"kind": "customer"})
    worker.work(api.runtime, Deadline(900))
    assert "rules name the column brand" in api.get(f"/duplicate-scans/{failed['id']}")["failure"]


def test_a_country_agrees_however_it_is_spelled(api, scan):
    api.put("/matching-rules", {"contact": {"must_agree": ["address.country"]}})
    countries = "us", "US", "United States", "Norway"
    *american, _ = (api.contact(**INGRID, address={"country": country})["id"] for country in countries)
    assert members(scan()) == [american]
