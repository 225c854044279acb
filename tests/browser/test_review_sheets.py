from onefold.console.routing import url
from tests.browser.steps import go, press, see
from tests.console.sample_workspace import scanned


def test_a_sheet_goes_out_and_its_decisions_come_back(page, api):
    for name in ("Halvorsen", "Okafor", "Núñez") * 2:
        last = api.contact(first_name="Ingrid", last_name=name, emails=[f"{name}@example.org"])
    scanned(api)
    page.goto(url("list_groups"))
    go(page, "Spreadsheet")
    with page.expect_download() as download:
        press(page, "Download the sheet")
    text = download.value.path().read_text()

    def send(text):
        page.locator("[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()})

    send(text.replace(",merge,", ",marge,", 1))
    see(page, "'marge' is not a decision")
    send(text.replace(",merge,", ",keep,", 1))
    see(page, "Line 3: Group 1 already has a keep")
    api.patch(f"/contacts/{last['id']}", {"job_title": "Mate"})
    send("\n".join(line.replace(",merge,", ",apart,") if "Okafor" in line else line for line in text.splitlines()))
    see(page, "“Ingrid Núñez” has changed")
    go(page, "Go on with the rest")
    press(page, "Merge 1 group")
    press(page, "Merge")
    see(page, "1 group merged")
    assert (len(api.items("/contacts")), len(api.items("/not-duplicates"))) == (5, 1)
