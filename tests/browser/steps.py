"""What a person does in the browser."""

from playwright.sync_api import expect

NOT_PAGES = {"follow_link", "download_sheet", "export_records", "suggest_organizations", "download_rejects"}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def type_key(page, key):
    """Once the page has been up for long enough to take it. For a click, Playwright waits by itself."""
    page.wait_for_load_state()
    expect(page.locator("[aria-disabled=true]")).to_have_count(0)
    page.keyboard.press(key)


def see(page, text):
    expect(page.locator("main")).to_contain_text(text, use_inner_text=True)
