"""Writing the groups as a sheet, and carrying out the decisions that come back in it."""

import csv
import gzip
import io

import pytest

from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from tests.console.sample_workspace import scanned
from tests.imports.support import Importer, as_csv, as_workbook
from tests.support import merges
from tests.support.tables import adopt

PEOPLE = """Record ID,First Name,Last Name,Email,Company,Stage,Group
101,Zoë,Núñez,zoe@example.org,Fjordlys,Lead,=1+1
102,Zoë,Núñez,zoe@example.org,Fjordlys,Customer,
201,Ingrid,Halvorsen,ingrid@example.org,,,
202,Ingrid,Halvorsen,ingrid@example.org,,,
203,Ingrid,Halvorsen,ingrid@example.org,,,
204,Ingrid,Halvorsen,ingrid@example.org,,,
"""


class Review:
    def __init__(self, api, kind="contact", key="crm id"):
        self.api = api
        scanned(api, kind)
        self.text = Importer(api).pages("/review-sheet", kind=kind)
        self.rows = {row[key]: row for row in csv.DictReader(io.StringIO(self.text))}

    def decide(self, decisions):
        for id, decision in decisions.items():
            self.rows[id]["decision"] = decision

    @property
    def grid(self):
        return [list(next(iter(self.rows.values()))), *(list(row.values()) for row in self.rows.values())]

    def line_of(self, id):
        return list(self.rows).index(id) + 2

    def check(self, content=None, query="", expect=200):
        return self.api.post(f"/review-sheet/check{query}", content or as_csv(self.grid).encode(), expect=expect)

    def plan(self, query="", expect=200):
        sheet = self.check(query=query)
        return self.api.post("/review-sheet/plan", {"kind": sheet["kind"], "groups": sheet["groups"]}, expect=expect)

    def execute(self, planned):
        path = f"/merge-batches/{planned['batch_id']}"
        for _ in range(2):  # A repeat starts nothing.
            self.api.post(f"{path}/execute", {"fingerprint": self.api.get(path)["fingerprint"]})
        local_worker.work(self.api.runtime, Deadline(60))
        return self.api.get(path)

    def pairs_apart(self):
        names = {row["id"]: id for id, row in self.rows.items()}
        return sorted(sorted(map(names.get, pair["record_ids"])) for pair in self.api.items("/not-duplicates"))


@pytest.fixture
def review(api):
    Importer(api).run(PEOPLE, source="crm")
    return Review(api)


def test_the_sheet_has_a_row_for_each_record_in_pages_of_any_size(api, review, sql):
    header, zoe = review.grid[0], review.rows["101"]
    assert header[:7] == ["group", "score", "reasons", "decision", "id", "crm id", "first_name"]
    assert (zoe["organizations"], zoe["Stage"], zoe["custom.Group"]) == ("Fjordlys", "Lead", "'=1+1")
    assert sorted(row["decision"] for row in review.rows.values()) == ["keep"] * 2 + ["merge"] * 4
    assert Importer(api).pages("/review-sheet", limit=1) == review.text
    api.get("/review-sheet", cursor="1.x", expect=422)

    sql("UPDATE onefold.duplicate_groups SET score = 0.8999")
    unsure = csv.DictReader(io.StringIO(api.get("/review-sheet")["content"]))
    assert {(row["score"], row["decision"]) for row in unsure} == {("0.89", "")}


def test_merges_and_dismissals_wait_for_one_approval(api, review):
    review.decide({"101": "merge", "102": "keep", "201": "keep", "202": "merge", "203": "apart", "204": ""})
    planned = review.plan()
    assert review.pairs_apart() == []
    batch = review.execute(planned)
    assert (batch["status"], batch["totals"]["succeeded"], batch["totals"]["dismissals"]) == ("finished", 2, 2)
    assert api.get("/contacts/crm:101")["id"] == review.rows["102"]["id"]
    assert len(api.items("/contacts")) == 4
    assert review.pairs_apart() == [["201", "203"]]  # 202 has become 201.
    again = review.plan()
    assert (again["batch_id"], len(again["left_out"])) == (None, 2)


def test_two_that_are_apart_from_a_merge_are_not_apart_from_each_other(api, review):
    review.decide(dict.fromkeys(review.rows, "") | {"201": "keep", "202": "merge", "203": "apart", "204": "apart"})
    review.execute(review.plan())
    assert review.pairs_apart() == [["201", "203"], ["201", "204"]]


def test_a_lone_apart_is_apart_from_all_and_a_deleted_record_is_passed_over(api, review):
    review.decide(dict.fromkeys(review.rows, "") | {"203": "apart"})
    planned = review.plan()
    api.delete("/contacts/crm:204")
    assert review.execute(planned)["status"] == "finished"
    assert review.pairs_apart() == [["201", "203"], ["202", "203"]]


def test_a_dismissal_added_after_the_batch_was_seen_voids_its_fingerprint(api, review):
    review.decide({"101": "apart", "102": ""})
    first, second = sorted(review.check()["groups"], key=lambda group: -len(group["rows"]))
    id = api.post("/review-sheet/plan", {"groups": [first]})["batch_id"]
    seen = api.get(f"/merge-batches/{id}")["fingerprint"]
    api.post("/review-sheet/plan", {"groups": [second], "batch_id": id})
    api.post(f"/merge-batches/{id}/execute", {"fingerprint": seen}, expect=409)
    assert review.pairs_apart() == []


def test_sorting_only_some_columns_merges_no_strangers(review):
    zoe, ingrid = review.rows["102"], review.rows["202"]
    for column in "group", "score", "reasons", "decision":
        zoe[column], ingrid[column] = ingrid[column], zoe[column]
    assert "Were only some columns sorted?" in review.check(expect=422)["detail"]
    zoe["checksum"] = ingrid["checksum"] = ""
    assert len(review.check()["groups"]) == 2


def test_a_group_can_be_split_and_a_record_added(api, review):
    review.decide({"201": "keep", "202": "merge", "203": "keep", "204": "merge"})
    review.rows["203"]["group"] = review.rows["204"]["group"] = "new"
    api.contact(external_ids=[{"source": "crm", "id": "9"}])
    review.rows["9"] = dict.fromkeys(review.grid[0], "") | {"group": "New", "decision": "merge", "id": "crm:8"}
    assert review.plan(expect=422)["detail"] == "line 8: There is no contact crm:8."
    review.rows["9"]["id"] = "crm:9"
    review.execute(review.plan())
    assert [each["id"] for each in api.get("/contacts/crm:9")["external_ids"]] == ["203", "204", "9"]


@pytest.mark.parametrize("change", ["changed", "deleted", "merged"])
def test_a_group_that_has_changed_is_left_out_and_named(api, review, change):
    review.decide({"201": "keep", "202": "merge", "203": "apart", "204": ""})
    {
        "changed": lambda: api.patch("/contacts/crm:204", {"job_title": "Mate"}),
        "deleted": lambda: api.delete("/contacts/crm:204"),
        "merged": lambda: merges.merge(api, api.contact(), "crm:204"),
    }[change]()
    planned = review.plan()
    [left_out] = planned["left_out"]
    assert (left_out["group"], left_out["line"]) == (review.rows["204"]["group"], review.line_of("204"))
    assert change in left_out["reason"]
    assert review.execute(planned)["totals"]["plans"] == 1
    assert review.pairs_apart() == []


def test_each_mistake_is_named_by_its_line(review):
    review.decide({"101": "keep", "102": "merge"})
    review.rows = dict(sorted(review.rows.items()))
    row = review.rows["102"]
    for column, value, message in [
        ("decision", "keep", "already has a keep, on line 2"),
        ("decision", "marge", "'marge' is not a decision"),
        ("id", row["id"][:-1], "is not a record's id"),
        ("id", row["id"][:-4] + "0000", "is not the id that was written"),
        ("id", "", "id is missing"),
        ("group", "", "group is missing"),
        ("group", "77", "has no keep"),
        ("checksum", "Lead", "checksum is not as it was written"),
    ]:
        review.rows["102"] = row | {column: value}
        [error] = review.check(expect=422)["errors"]
        assert error["field"] == "line 3"
        assert message in error["message"]
    review.rows["102"] = review.rows["101"] | {"decision": "merge"}
    assert "on line 2 too" in review.check(expect=422)["detail"]
    header, *rows = review.grid
    assert (
        "no column 'checksum'" in review.check(as_csv(row[:-1] for row in review.grid).encode(), expect=422)["detail"]
    )
    assert "above the header" in review.check(as_csv([rows[0], header, *rows[2:]]).encode(), expect=422)["detail"]


def test_the_sheet_reads_the_same_however_it_was_saved(review):
    def decisions(content):
        groups = review.check(content)["groups"]
        return {(group["group"], row["id"], row["decision"]) for group in groups for row in group["rows"]}

    header, *rows = grid = review.grid
    typed = [[int(row[0]), float(row[1]), row[2], f" {row[3].title()}\xa0", *row[4:], "a remark"] for row in rows]
    expected = {(row[0], row[4], row[3]) for row in rows}
    for content in [
        as_csv(grid).encode("utf-8-sig"),
        as_csv(grid, delimiter=";").encode("cp1252"),
        as_csv(grid, delimiter="\t").encode("utf-16"),
        as_csv([header, *sorted(rows, key=lambda row: row[3]), [""] * 9], lineterminator="\r").encode(),
        as_csv(row[::-1] for row in grid).encode(),
        as_workbook([["Reviewed on Monday"], [], [name.title() for name in header], *typed]),
        gzip.compress(as_csv(grid).encode()),
    ]:
        assert decisions(content) == expected


def test_an_adopted_table_shows_no_hidden_value_and_notices_a_key_that_lost_its_zeros(api, sql):
    sql("""CREATE TABLE customer (code text PRIMARY KEY, name text, email text, pin text);
           INSERT INTO customer SELECT code, 'Ingrid Halvorsen', 'ingrid@example.org', 'secret'
           FROM unnest(ARRAY['007', '=7']) AS code""")
    adopt(api, "customer")
    review = Review(api, "customer", key="id")
    assert "secret" not in review.text
    assert "Ingrid Halvorsen" in review.text
    assert "--kind" in review.check(expect=422)["detail"]
    review.rows["007"]["id"] = "7"
    review.check(query="?kind=customer", expect=422)
    review.rows["007"]["id"] = "007"
    sql("UPDATE customer SET pin = 'other'")
    assert len(review.plan("?kind=customer")["left_out"]) == 1
    sql("UPDATE customer SET pin = 'secret'")
    assert review.execute(review.plan("?kind=customer"))["totals"]["succeeded"] == 1
