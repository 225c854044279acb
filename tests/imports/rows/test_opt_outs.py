"""An opt-out reaches every contact who has the email."""

import pytest

from tests.imports.support import SAMPLES, counts

FATHER_AND_SON = (SAMPLES / "jr-sr-one-email.csv").read_text()


def opted_out(importer):
    return [contact["email_opt_out"] for contact in importer.contacts()]


def test_a_file_with_no_suffix_column_reaches_a_junior(run, importer):
    run("First Name,Last Name,Suffix,Email\nBob,Ray,Jr.,bob@example.com\n")
    assert run("Email,First Name,Last Name,Unsubscribed\nbob@example.com,Bob,Ray,yes\n") == counts(updated=1)
    assert opted_out(importer) == [True]


@pytest.mark.parametrize(
    "content",
    [
        "Email,Unsubscribed\nbrandts@example.org,yes\n",
        "Name,Email,Unsubscribed\nWalter Brandt,brandts@example.org,yes\n",
        "Name,Suffix,Email,Unsubscribed\nWalter Brandt,Jr.,brandts@example.org,yes\n",
    ],
)
def test_both_holders_are_opted_out_and_no_third_is_created(run, importer, content):
    run(FATHER_AND_SON)
    assert (run(content), run(content)) == (counts(updated=1), counts(unchanged=1))
    assert opted_out(importer) == [True, True]


def test_however_many_hold_the_email(run, importer):
    run("ID,Name,Email\n" + "".join(f"{n},Ann Lee{n},info@example.com\n" for n in range(1, 15)))
    assert run("Email,Unsubscribed\ninfo@example.com,yes\n") == counts(updated=1)
    assert opted_out(importer) == [True] * 14


@pytest.mark.parametrize("id", ["ID", "Desk"])
@pytest.mark.parametrize("answers", [("yes", "no"), ("no", "yes")])
def test_in_one_file_the_order_of_the_rows_does_not_matter(run, importer, id, answers):
    rows = f"{id},Name,Email,Unsubscribed\n1,Ann,home@example.com,{answers[0]}\n2,Bo,home@example.com,{answers[1]}\n"
    run(rows)
    assert opted_out(importer) == [True, True]
    assert run(rows) == counts(unchanged=2)


def test_importing_again_reaches_a_new_holder_and_undoes_no_edit(run, api, importer):
    run(FATHER_AND_SON)
    run(unsubscribed := "Email,Unsubscribed\nbrandts@example.org,yes\n")
    api.patch(f"/contacts/{importer.contacts()[0]['id']}", {"email_opt_out": False})
    api.contact(emails=["brandts@example.org"])

    assert run(unsubscribed) == counts(updated=1)
    assert opted_out(importer) == [False, True, True]


def test_an_export_opts_out_nobody_else(run, api, importer):
    api.contact(emails=["home@example.com"], email_opt_out=True)
    api.contact(emails=["home@example.com"])
    assert run(importer.pages("/export")) == counts(unchanged=2)


@pytest.mark.parametrize(
    ("column", "later_cells"),
    [
        ("Unsubscribed", ["yes", "no", "yes"]),
        ("Unsubscribed", ["true", "", "true"]),
        ("Email Status", ["unsubscribed", "subscribed", "unsubscribed"]),
        ("Unsubscribed at", ["2024-01-05", "2025-03-09"]),
    ],
)
@pytest.mark.parametrize("id", ["ID", "Desk"])
def test_a_second_opt_out_applies_after_an_edit(run, api, importer, id, column, later_cells):
    def file(cell):
        return f"{id},Name,Email,{column}\n1,Ann Lee,home@example.com,{cell}\n"

    api.contact(first_name="Bo", emails=["home@example.com"])
    run(file(later_cells[0]))
    for contact in importer.contacts():
        api.patch(f"/contacts/{contact['id']}", {"email_opt_out": False})

    for cell in later_cells[:-1]:
        run(file(cell))
        assert opted_out(importer) == [False, False]
    assert run(file(later_cells[-1])) == counts(updated=1)
    assert opted_out(importer) == [True, True]


def opt_back_in(api, importer, *first_names):
    for contact in importer.contacts():
        if not first_names or contact["first_name"] in first_names:
            api.patch(f"/contacts/{contact['id']}", {"email_opt_out": False})


@pytest.mark.parametrize("cells", [["yes", "no", "yes"], ["2024-01-05", "2025-03-09"]])
def test_a_second_opt_out_reaches_the_others_although_its_own_contact_is_still_opted_out(run, api, importer, cells):
    files = [f"ID,Name,Email,Unsubscribed\n1,Ann Lee,home@example.com,{cell}\n" for cell in cells]
    api.contact(first_name="Bo", emails=["home@example.com"])
    run(files[0])
    opt_back_in(api, importer, "Bo")

    for file in files[1:]:
        run(file)
    assert opted_out(importer) == [True, True]


def test_a_second_opt_out_reaches_the_others_from_below_a_repeated_one(run, api, importer):
    file = "ID,Name,Email,Unsubscribed\n1,Ann,home@example.com,2024-01-05\n2,Bo,home@example.com,{}\n"
    run(file.format("2024-01-05"))
    opt_back_in(api, importer)

    run(file.format("2025-03-09"))
    assert opted_out(importer) == [True, True]


def test_a_new_date_counts_in_a_row_that_fits_several_contacts(run, api, importer):
    first = "Email,Unsubscribed at\nbrandts@example.org,2024-01-05\n"
    run(FATHER_AND_SON)
    run(first)
    opt_back_in(api, importer)
    run(first)
    assert opted_out(importer) == [False, False]

    run(both := first + "brandts@example.org,2025-03-09\n")
    assert opted_out(importer) == [True, True]

    opt_back_in(api, importer)
    run(both)
    assert opted_out(importer) == [False, False]
