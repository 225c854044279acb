"""An adopted table, as people use it."""

import re

from playwright.sync_api import expect

from onefold import adoption
from tests.browser.steps import go, press, see, type_key
from tests.console.test_tables import SHOP


def test_a_table_is_scanned_reviewed_and_merged_and_its_old_key_leads_to_the_survivor(page, api):
    with api.runtime.transaction(api.get("/workspace")["id"]) as tx:
        for statement in SHOP.split(";"):
            tx.run(statement)
        adoption.adopt(tx, adoption.Options(table="customer", show=["tier"]))
    go(page, "Duplicates")
    press(page, "Scan rows of customer")
    see(page, "found 3 groups among 6 rows of customer")
    page.get_by_role("link", name="Okafor").click()
    press(page, "silver")
    expect(page.locator("#dropped")).to_contain_text("gold")
    press(page, "Hidden password of 2")
    expect(page.get_by_role("row", name="password")).to_contain_text("Chosen")
    assert "secret-" not in page.content()
    type_key(page, "m")
    see(page, re.compile("Merged (into|exactly)"))
    with api.runtime.transaction() as tx:
        (survivor,) = tx.rows("SELECT id, tier, password FROM customer WHERE id < 3")
        assert tx.column("SELECT DISTINCT customer_id FROM orders") == [survivor.pop("id")]
    assert survivor == {"tier": "silver", "password": "secret-2"}

    for key in "1", "2":
        go(page, "Tables")
        page.get_by_label("Key of a row of customer").fill(key)
        press(page, "Open")
        see(page, "Merge succeeded")
    press(page, "Compare with others")
    page.get_by_label("Their keys").fill("3\n4")
    press(page, "Compare")
    see(page, "3 rows of customer would become one")
    press(page, "Make survivor")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tomas Lindqvist")
