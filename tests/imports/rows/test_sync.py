"""A sync takes the file as all that its source now holds."""

import pytest

from onefold.imports.jobs import turn
from onefold.imports.rows import gone_ids
from onefold.imports.rows.checksums import of_linked
from tests.imports.support import counts
from tests.support.events import events
from tests.support.merges import merge

HEADER = "ID,Name,Email,Job Title,Street,City,Company,Unsubscribed,Stage\n"
ANN = "1,Ann Lee,a@example.com,Buyer,1 Quay,Oslo,Acme,yes,Lead\n"
TWIN = "2,Ann Lee,b@example.com,Clerk,,,Beta,,Customer\n"


def synced(ids_removed=0, records_gone=0, values_cleared=0, **rows):
    return counts(**rows) | {"ids_removed": ids_removed, "records_gone": records_gone, "values_cleared": values_cleared}


@pytest.fixture
def sync(importer, sql, monkeypatch):
    """Previews a row at a time and runs all at once, with the same counts. Syncing again must then change nothing."""

    def preview_and_run(content, source="crm"):
        path, before = importer.upload(content, source=source, sync=True), events(sql)
        with monkeypatch.context() as small:
            small.setattr(turn, "BATCH_ROWS", 1)
            small.setattr(gone_ids, "RECORDS_AT_ONCE", 1)
            previewed = importer.finish(path, "preview")
        assert events(sql) == before
        done = importer.finish(path)
        assert done["status"] == "succeeded", done["failure"]
        assert (previewed["counts"], previewed["sync"]) == (done["counts"], done["sync"])
        after = events(sql)
        importer.run(content, source=source, sync=True)
        assert events(sql) == after
        return done["counts"] | done["sync"]

    return preview_and_run


def companies(importer, contact):
    names = {each["id"]: each["name"] for each in importer.organizations()}
    return sorted(names[link["id"]] for link in contact["organizations"])


def test_what_the_source_changed_is_replaced_and_what_it_cleared_is_cleared_but_not_an_opt_out(sync, importer):
    importer.run(HEADER + ANN, source="crm")
    assert sync(HEADER + "1,Ann Ray,c@example.com,,,Bern,Beta,no,\n") == synced(updated=1, values_cleared=3)
    [ann] = importer.contacts()
    assert (ann["last_name"], ann["emails"], ann["job_title"], ann["custom"]) == ("Ray", ["c@example.com"], None, {})
    assert (ann["address"]["street"], ann["address"]["city"], ann["email_opt_out"]) == (None, "Bern", True)
    assert companies(importer, ann) == ["Beta"]


def test_what_piled_up_in_plain_imports_goes(sync, importer):
    for email in "abc":
        importer.run(f"ID,Email,Company\n1,{email}@example.com,{email}\n", source="crm")
    sync("ID,Email,Company\n1,c@example.com,c\n")
    [ann] = importer.contacts()
    assert (ann["emails"], companies(importer, ann)) == (["c@example.com"], ["c"])


def test_a_part_of_the_address_that_plain_imports_left_goes(sync, importer):
    for address in "1 Quay,Oslo", ",Bern", ",Rome":
        importer.run(f"ID,Name,Street,City\n1,Ann,{address}\n", source="crm")
    assert sync("ID,Name,Street,City\n1,Ann,,Rome\n") == synced(updated=1, values_cleared=1)
    assert importer.contacts()[0]["address"]["street"] is None


def test_edits_stay_and_a_clash_with_one_is_named(sync, api, importer):
    importer.run(HEADER + ANN, source="crm")
    [ann], own = importer.contacts(), api.organization(name="Own")
    edit = {"job_title": "Boss", "emails": ["a@example.com", "own@example.com"], "custom": {"Stage": "Won", "Desk": 4}}
    edit |= {
        "address": ann["address"] | {"city": "Bergen"},
        "organizations": [*ann["organizations"], {"id": own["id"]}],
    }
    api.patch(f"/contacts/{ann['id']}", edit)

    result = sync(HEADER + "1,Ann Lee,c@example.com,Chef,2 Quay,Oslo,,yes,\n")

    assert result == synced(updated=1, warnings=1, values_cleared=1)
    [ann] = importer.contacts()
    assert (ann["job_title"], ann["custom"]) == ("Boss", {"Stage": "Won", "Desk": 4})
    assert (ann["emails"], companies(importer, ann)) == (["c@example.com", "own@example.com"], ["Own"])
    assert (ann["address"]["street"], ann["address"]["city"]) == ("2 Quay", "Bergen")
    assert "job_title" in api.items(f"/imports/{api.items('/imports')[1]['id']}/warnings")[0]["reason"]


@pytest.mark.parametrize("other", ["by email", "merged"])
def test_a_value_stays_while_another_source_has_it_too(sync, api, importer, other):
    importer.run(HEADER + ANN, source="crm")
    if other == "merged":
        importer.run("ID,Name,Email,Job Title,Company\n1,Ann Lee,a@example.com,Buyer,Acme\n", source="shop")
        merge(api, *importer.contacts())
    else:
        importer.run("Name,Email,Job Title,Company\nAnn Lee,a@example.com,Buyer,Acme\n")
    sync(HEADER + "1,Ann Lee,,,,,,,\n")
    [ann] = importer.contacts()
    assert (ann["emails"], ann["job_title"], companies(importer, ann)) == (["a@example.com"], "Buyer", ["Acme"])
    assert (ann["address"], ann["custom"]) == (None, {})


def test_an_export_that_was_imported_again_is_no_other_source(sync, importer):
    importer.run(HEADER + ANN, source="crm")
    importer.run(importer.pages("/export"))
    assert sync(HEADER + ANN.replace("Buyer", "")) == synced(updated=1, values_cleared=1)


def test_a_column_that_the_file_lacks_clears_nothing_and_is_not_forgotten(sync, importer):
    importer.run(HEADER + ANN, source="crm")
    assert sync("ID,Name,City\n1,Ann Lee,Oslo\n") == synced(unchanged=1)
    assert sync(HEADER + "1,Ann Lee,,,,,,,\n") == synced(updated=1, values_cleared=6)


def test_json_lines_leave_out_what_is_cleared(sync):
    sync('{"id": 1, "name": "Ann", "email": "a@example.com", "seats": 0}')
    assert sync('{"id": 1, "name": "Ann"}') == synced(updated=1, values_cleared=2)


def test_a_record_with_no_id_left_is_tagged_and_keeps_its_values_until_its_id_comes_back(sync, api, importer):
    importer.run(HEADER + ANN + TWIN, source="crm")
    importer.run(HEADER + TWIN, source="shop")
    before = importer.contacts()

    assert sync(HEADER + ANN, source="CRM") == synced(unchanged=1, ids_removed=1, records_gone=1)
    ann, gone, shopper = importer.contacts()
    assert (ann, shopper) == (before[0], before[2])
    assert gone == before[1] | {"external_ids": [], "tags": ["gone-from-CRM"], "version": 2}

    assert sync(HEADER + ANN + TWIN) == synced(unchanged=1, updated=1)
    assert importer.contacts()[1] == before[1] | {"version": 3}
    sync(HEADER + ANN)
    importer.run(HEADER + TWIN, source="crm")
    assert importer.contacts()[1] == before[1] | {"version": 5}


def test_a_merge_stands_while_the_source_has_both_ids_and_its_choices_outlast_the_absorbed_id(sync, api, importer):
    importer.run(HEADER + ANN + TWIN, source="crm")
    ann, twin = importer.contacts()
    merge(api, ann, twin, choices={"custom.Stage": twin})
    assert sync(HEADER + ANN + TWIN.replace("Clerk", "Cook")) == synced(unchanged=2)

    assert sync(HEADER + ANN) == synced(updated=1, warnings=1, ids_removed=1, values_cleared=2)
    [ann] = importer.contacts()
    assert (ann["emails"], ann["custom"], ann["tags"]) == (["a@example.com"], {"Stage": "Customer"}, [])
    assert (ann["external_ids"], companies(importer, ann)) == ([{"source": "crm", "id": "1"}], ["Acme"])

    api.patch(f"/contacts/{ann['id']}", {"emails": ["a@example.com", "b@example.com"]})
    assert sync(HEADER + ANN.replace("Lead", "Lost")) == synced(updated=1)
    [ann] = importer.contacts()
    assert (ann["emails"], ann["custom"]) == (["a@example.com", "b@example.com"], {"Stage": "Lost"})


def test_where_the_source_kept_the_other_id_that_row_takes_over(sync, api, importer):
    importer.run(HEADER + ANN + TWIN, source="crm")
    merge(api, *importer.contacts())
    for title in "Clerk", "Cook":
        sync(HEADER + TWIN.replace("Clerk", title))
        [ann] = importer.contacts()
        assert (ann["emails"], ann["job_title"], ann["address"]) == (["b@example.com"], title, None)
        assert (ann["custom"], ann["email_opt_out"]) == ({"Stage": "Customer"}, True)


def test_a_source_that_gives_its_merges_a_new_id_ends_with_one_untagged_record(sync, api, importer):
    sync(HEADER + ANN)
    assert sync(HEADER + TWIN) == synced(created=1, ids_removed=1, records_gone=1)
    merge(api, *reversed(importer.contacts()))
    sync(HEADER + TWIN)
    assert [(each["tags"], each["emails"]) for each in importer.contacts()] == [([], ["b@example.com"])]


@pytest.mark.parametrize("since", ["merged", "imported by release 0.1"])
def test_a_company_that_the_row_no_longer_names_is_unlinked(sync, api, importer, sql, since):
    importer.run(HEADER + ANN, source="crm")
    [acme] = importer.organizations()
    if since == "merged":
        merge(api, api.organization(name="Acme Group"), acme)
        assert sync(HEADER + ANN) == synced(unchanged=1)
    else:
        sql("UPDATE onefold.imported_rows SET given = array_remove(given, %s::bigint)", of_linked(acme["id"]))
    sync(HEADER + ANN.replace("Acme", "Beta"))
    assert companies(importer, importer.contacts()[0]) == ["Beta"]


def test_a_renamed_company_stays_linked(sync, api, importer):
    sync(HEADER + ANN)
    api.patch(f"/organizations/{importer.organizations()[0]['id']}", {"name": "Acme Group"})
    sync(HEADER + ANN.replace("Buyer", "Boss"))
    assert companies(importer, importer.contacts()[0]) == ["Acme Group"]


def test_an_organizations_parent_and_domain_follow_the_source(sync, importer):
    for parent, domain in ("Group", "a.example"), ("Trust", "b.example"), ("", "b.example"):
        sync(f"ID,Name,Domain,Parent\n1,Shop,{domain},{parent}\n2,Group,,\n3,Trust,,\n")
        by_name = {each["name"]: each for each in importer.organizations()}
        assert (by_name["Shop"]["parent_id"], by_name["Shop"]["domains"]) == (
            by_name.get(parent, {}).get("id"),
            [domain],
        )


def test_a_rejected_row_keeps_its_id_from_being_gone(sync, importer):
    sync("Name,ID\nAnn,1\nBo,2\nCy,3\nDi,4\n")
    result = sync("Name,ID\nAnn,1\nRay, Bo,2\n,3\nDi,4\nEve,\nDee,4\n")
    assert result == synced(unchanged=1, updated=1, rejected=4)
    assert [each["first_name"] for each in importer.contacts()] == ["Ann", "Bo", "Cy", "Dee"]


def test_a_salesforce_id_is_not_gone_in_its_other_length(sync, importer):
    sync("ID,Name\n003000000000abC,Ann\n")
    assert sync("ID,Name\n003000000000abCAAQ,Ann\n") == synced(unchanged=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("Name\nAnn\n", "--map"), ("ID,Name\n,Ann\n", "no row has one"), ("ID,Name\n7,Ann\n9.02E+15,Bo\n", "Line 3")],
)
def test_a_file_that_does_not_show_its_ids_changes_nothing(api, importer, sql, content, cause):
    importer.run(HEADER + ANN, source="crm")
    before = events(sql)
    assert cause in importer.attempt(content, source="crm", sync=True)["failure"]
    assert events(sql) == before


def test_a_sync_needs_a_source(api):
    refused = api.post("/imports", {"filename": "a.csv", "size": 1, "options": {"sync": True}}, expect=422)
    assert "source" in refused["detail"]


def test_a_file_that_is_cut_off_in_a_row_changes_nothing(importer, sql):
    importer.run(HEADER + TWIN + ANN, source="crm")
    before = events(sql)
    assert "line 3, has fewer cells" in importer.attempt(HEADER + TWIN + ANN[:22], source="crm", sync=True)["failure"]
    assert events(sql) == before


def test_a_short_row_clears_only_in_the_cells_that_it_has(sync, importer):
    sync(HEADER + ANN + TWIN)
    assert sync(HEADER + "1,Ann Lee,a@example.com,\n" + TWIN) == synced(updated=1, unchanged=1, values_cleared=1)
    assert sync(HEADER + "1,Ann Lee,a@example.com,,,,,,\n" + TWIN)["values_cleared"] == 4


def test_a_cell_that_cannot_be_read_is_no_blank(sync, importer):
    header = "ID,Name,Email,Phone,Mobile,Birthday\n"
    sync(header + "1,Ann Lee,a@example.com,+12125550187,+12125550188,1970-01-02\n")
    [before] = importer.contacts()
    assert sync(header + "1,Ann Lee,a@@example.com,1.21256E+10,+12125550188,########\n")["values_cleared"] == 0
    [ann] = importer.contacts()
    assert [ann[name] == before[name] for name in ("emails", "phones", "birth_date")] == [True] * 3
    sync(header + "1,Ann Lee,,,+12125550188,\n")
    [ann] = importer.contacts()
    assert (ann["emails"], ann["phones"], ann["birth_date"], ann["custom"]) == ([], ["+12125550188"], None, {})


@pytest.mark.parametrize("filtered", [TWIN, ANN, "3,Bo Ray,,,,,,,\n"], ids=["survivor", "absorbed", "both"])
@pytest.mark.parametrize("whole", [ANN + TWIN, TWIN + ANN], ids=["in order", "reversed"])
def test_the_whole_export_puts_a_merge_back_as_it_was_before_a_filtered_one(sync, api, importer, filtered, whole):
    def merged():
        record = importer.contacts()[0]
        return record | {"organizations": companies(importer, record), "version": None, "updated_at": None}

    sync(HEADER + ANN + TWIN)
    ann, twin = importer.contacts()
    merge(api, ann, twin, choices={"custom.Stage": twin})
    before = merged()
    sync(HEADER + filtered)
    sync(HEADER + whole)
    assert merged() == before
    sync(HEADER + whole.replace("Buyer", "Boss").replace("Clerk", "Cook"))
    assert merged()["job_title"] == "Boss"


@pytest.mark.parametrize("how", ["import", "upsert"])
def test_a_survivors_id_is_the_one_to_keep_however_it_comes_back(sync, api, importer, how):
    sync(HEADER + ANN + TWIN)
    merge(api, *importer.contacts())
    sync(HEADER + TWIN)
    if how == "import":
        importer.run(HEADER + ANN, source="crm")
    else:
        api.post("/contacts/upsert", {"source": "crm", "id": "1"}, expect=200)
    assert [each["id"] for each in importer.contacts()[0]["external_ids"]] == ["1", "2"]


@pytest.mark.parametrize(("before", "now"), [("BÜRO", "büro"), ("Straße", "STRASSE"), ("strasse", "Straße")])
def test_a_source_is_the_same_in_any_letter_case(sync, before, now):
    sync(HEADER + ANN + TWIN, source=before)
    assert sync(HEADER + ANN, source=now) == synced(unchanged=1, ids_removed=1, records_gone=1)
