"""Looking after an integration: its filter, its types, and its recovery from an outage."""

from playwright.sync_api import expect

from onefold.console.routing import url
from tests.browser.steps import go, press, see
from tests.console.sample_workspace import wait_for
from tests.imports.support import Importer
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, add_contacts, install


def test_an_outage_is_found_from_the_list_and_caught_up_on(page, api, receiver):
    hook = Subscriber(api, receiver.url)
    receiver.answers = [reply(410)] * 50
    add_contacts(api, 50)
    wait_for(api, hook.path, lambda subscription: subscription["status"] == "paused_by_failures")
    page.goto(url("list_integrations"))
    see(page, "1 paused by failures")
    go(page, "Billing")
    go(page, "contact.created")
    receiver.answers = [reply(200)]
    press(page, "Send a test")
    see(page, "The test event was delivered")
    press(page, "Replay")
    press(page, "Count")
    see(page, "These deliveries will wait")
    page.go_back()
    press(page, "Resume")
    press(page, "Catch up")
    expect(page.locator("#toast")).to_have_text("50 deliveries queued.")


def test_a_filter_is_tried_before_it_is_saved_and_outlasts_another_tabs_change(page, api):
    subscriber = Subscriber(api)
    api.post("/contacts/batch", {"data": [{"first_name": "Ann", "job_title": "Buyer"}, {"first_name": "Bo"}]})
    wait_for(api, "/deliveries", lambda deliveries: len(deliveries["data"]) == 2)
    page.goto(url("show_filter", subscriber.id))
    condition = page.get_by_role("group", name="Condition 1")
    condition.get_by_label("Field").fill("job_title")
    condition.get_by_label("Value").fill("Buyer")
    condition.get_by_label("Value").press("Enter")
    see(page, "1 of the latest 2 events would be sent")
    assert subscriber.subscription["filter"] is None
    condition.get_by_label("Value").fill("Owner")
    expect(page.locator("#trial")).to_have_count(0)

    subscriber.set_filter({"not": {"field": "emails", "op": "exists"}})
    press(page, "Save")
    see(page, "someone else saved first")
    press(page, "Save")
    see(page, "Dead in a row")
    assert subscriber.subscription["filter"] == {"field": "job_title", "op": "eq", "value": "Owner"}


def test_an_integration_is_edited_with_a_plain_refusal_and_a_question_before_deliveries_fail(page, api):
    installation = install(api, ["contact.created"])
    subscriber = Subscriber(api, installation=installation)
    api.contact(first_name="Ann")
    wait_for(api, "/deliveries", lambda deliveries: deliveries["data"])
    page.goto(url("show_installation", installation["id"]))
    press(page, "Edit")
    dialog = page.get_by_role("dialog", name="Edit Billing")
    dialog.get_by_label("Name").fill("Ledger")
    dialog.get_by_label("contact.created").uncheck()
    press(page, "Save")
    see(page, "Event types: tick at least one")
    dialog.get_by_label("contact.updated").check()
    press(page, "Save")
    see(page, "1 waiting delivery would fail")
    assert subscriber.statuses() == ["pending"]
    press(page, "Withdraw and save")
    see(page, "It accepts no event type")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ledger")


def test_an_imports_columns_outlast_a_change_of_kind_and_an_erasure_ends_it(page, api):
    path = Importer(api).upload("Name,Phone,Phone #\nAcme,+4722334455,+4722334466\n")
    api.post(f"{path}/preview")
    page.goto(url("show_import", wait_for(api, path, lambda upload: upload["finished_at"])["id"]))
    page.locator("[name='column.1']").select_option("ignore")
    page.get_by_label("Kind").select_option("organization")
    press(page, "Update the preview")
    see(page, "1 row of organizations")
    see(page, "This is a preview")
    assert [column["field"] for column in api.get(path)["layout"]["columns"]] == ["name", "ignore", "phones"]

    api.post(f"/contacts/{api.contact(first_name='Ann')['id']}/erase")
    page.reload()
    see(page, "The file has been deleted")
    expect(page.get_by_role("button", name="Import 1 row")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text("Ready to import")


def test_a_sync_outlasts_a_lost_reply_and_says_what_the_file_lacks(page, api):
    for id in "1", "2":
        api.contact(first_name=f"Ann {id}", external_ids=[{"source": "crm", "id": id}])
    page.goto(url("list_imports"))
    page.route("**/preview", lambda route: (route.fetch(), route.abort()), times=1)
    page.locator("[type=file]").set_input_files({"name": "crm.csv", "mimeType": "", "buffer": b"ID,Name\n1,Ann Lee\n"})
    page.get_by_label("Sync").check()
    page.get_by_label("Source", exact=True).fill("crm")
    press(page, "Update the preview")
    see(page, "The file lacks 1 record.")
    press(page, "Sync 1 row")
    see(page, "Tagged gone-from-crm")
    assert len(api.get("/imports")["data"]) == 1


def test_removing_what_another_tab_has_removed_says_what_to_do(page, api):
    subscriber = Subscriber(api)
    page.goto(url("show_subscription", subscriber.id))
    api.delete(subscriber.path)
    press(page, "Remove")
    press(page, "Remove")
    see(page, "There is no such subscription. It may have gone since you opened this page.")
