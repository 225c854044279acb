"""Three weeks of cleaning a CRM that stays the source of truth, as docs/cleaning-a-crm.md tells it."""

import csv
import io
import random
from itertools import count, product

import pytest

from onefold import checks
from tests.imports.support import Importer, as_csv
from tests.review_sheets.test_review_sheets import Review

FIRST_NAMES = "Zoë Ingrid Tobias Amara Kenji Lucía Pavel Niamh".split()  # noqa: SIM905
LAST_NAMES = "Núñez Halvorsen Okonjo Brandt Tanaka Rossi Walsh".split()  # noqa: SIM905
COLUMNS = ("First Name", "Last Name", "Email", "Phone", "Job Title", "City", "Company", "Stage", "Unsubscribed")
TAKEN_BACK = {"Job Title": "job_title", "City": "city", "Stage": "Stage"}  # The CRM's name, and the flat export's.


class Crm:
    """Like most, it keeps one value of each field in a merge. An opt-out holds for everyone with that email."""

    def __init__(self, seed):
        self.choose, self.numbers = random.Random(seed), count(101)
        self.strangers = self.choose.sample(list(product(FIRST_NAMES, LAST_NAMES)), 40)
        self.rows = {}
        for _ in range(20):
            self.add_stranger()

    def add_stranger(self):
        (first, last), id = self.strangers.pop(), str(next(self.numbers))
        self.rows[id] = {name: self.new_value(name) for name in COLUMNS[2:]} | {"First Name": first, "Last Name": last}

    def new_value(self, name):
        number = next(self.numbers)
        few = {
            "Stage": ["Lead", "Customer"],
            "Unsubscribed": ["", "", "yes"],
            "Company": ["Fjordlys", "Kelpie"],
        }
        if name in few:
            return self.choose.choice(few[name])
        return {"Email": f"p{number}@example.org", "Phone": f"+472212{number:04}"}.get(name, f"{name} {number}")

    def work_a_week(self):
        """Returns the ids that it deleted, and those that it doubled."""
        deleted, doubled = self.choose.sample(sorted(self.rows), 2), []
        for id in deleted:
            del self.rows[id]
        for _ in range(14):
            row, name = self.choose.choice(list(self.rows.values())), self.choose.choice(COLUMNS[2:7])
            row[name] = self.choose.choice(["", self.new_value(name)])
        for id in self.choose.sample([id for id, row in self.rows.items() if row["Email"]], 4):
            differing = {"Job Title": "", "Stage": self.new_value("Stage")}
            doubled.append(twin := str(next(self.numbers)))
            self.rows[twin] = self.rows[id] | differing
        self.add_stranger()
        return deleted, doubled

    def export(self):
        return as_csv([["Record ID", *COLUMNS], *([id, *map(row.get, COLUMNS)] for id, row in self.rows.items())])

    def merge(self, old_id, kept_id):
        old = self.rows.pop(old_id)
        self.rows[kept_id] = {name: value or old[name] for name, value in self.rows[kept_id].items()}

    def take_back(self, flat_export):
        for row in csv.DictReader(io.StringIO(flat_export)):
            if row["Record ID"]:
                self.rows[row["Record ID"]] |= {own: row[name] for own, name in TAKEN_BACK.items()}


def as_the_crm_has_them(importer):
    companies = {each["id"]: each["name"] for each in importer.organizations()}
    return {
        " ".join(id["id"] for id in each["external_ids"]): {
            "First Name": each["first_name"],
            "Last Name": each["last_name"],
            "Email": " ".join(each["emails"]),
            "Phone": " ".join(each["phones"]),
            "Job Title": each["job_title"] or "",
            "City": each["address"]["city"] if each["address"] else "",
            "Company": " ".join(companies[link["id"]] for link in each["organizations"]),
            "Stage": each["custom"].get("Stage", ""),
            "Unsubscribed": "yes" if each["email_opt_out"] else "",
        }
        for each in importer.contacts()
        if each["tags"] != ["gone-from-crm"]
    }


@pytest.mark.parametrize("seed", range(2))
def test_after_three_weeks_both_sides_are_equal(api, runtime, clock, seed):
    crm, importer, deleted = Crm(seed), Importer(api), []
    stages = {"custom.Stage": {"rank": ["Customer", "Lead"]}}
    api.put("/survivorship-rules", {"contact": stages, "survivor": {"contact": ["custom.Stage", "oldest"]}})
    importer.run(crm.export(), source="crm")

    for _ in range(3):
        clock.advance(days=7)
        gone, doubled = crm.work_a_week()
        deleted += gone
        assert importer.run(crm.export(), source="crm", sync=True)["rejected"] == 0
        assert as_the_crm_has_them(importer) == crm.rows

        review = Review(api)
        assert review.execute(review.plan())["status"] == "finished"
        pairs = list(csv.DictReader(io.StringIO(importer.pages("/export", id_map=True, source="crm"))))
        assert len(pairs) == len(doubled)
        for pair in pairs:
            stages_before = {crm.rows[id]["Stage"] for id in pair.values()}
            crm.merge(**pair)
            assert crm.rows[pair["kept_id"]]["Stage"] == min(stages_before)  # A customer is never made a lead.
        api.patch(f"/contacts/crm:{pairs[0]['kept_id']}", {"job_title": f"Corrected {clock.now:%d}"})
        crm.take_back(importer.pages("/export", flat=True))
        assert crm.rows[pairs[0]["kept_id"]]["Job Title"].startswith("Corrected")
        importer.run(crm.export(), source="crm", sync=True)

    assert as_the_crm_has_them(importer) == crm.rows
    assert len(importer.contacts()) == len(crm.rows) + len(deleted)
    assert importer.pages("/export", id_map=True, source="crm") == "old_id,kept_id\r\n"
    assert checks.run(runtime) == []
