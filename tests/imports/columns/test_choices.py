import pytest

from onefold.imports.attachments import columns as attachments
from onefold.imports.columns.mapping import map_columns
from onefold.imports.options import Options


@pytest.mark.parametrize(
    ("header", "mapping", "fields"),
    [
        (["Phone", "Phone #"], {"Phone": "ignore"}, ["ignore", "phones"]),
        (["Phone", "Phone #"], {"Phone #": "ignore"}, ["phones", "ignore"]),
        (["Phone", "Phone #"], {"phone": "ignore"}, ["ignore", "phones"]),
        (["Phone", "Phone #"], {"Phone": "custom", "Phone #": "ignore"}, ["custom", "ignore"]),
        (["Phone", "Phone", "Phone 2"], {"Phone (2)": "ignore"}, ["phones", "ignore", "phones"]),
        (["First Name", "Phone"], {"first_name": "ignore"}, ["ignore", "phones"]),
    ],
)
def test_a_name_stands_for_the_column_spelt_most_like_it(header, mapping, fields):
    assert [column.field for column in map_columns(header, "contact", Options(mapping=mapping))] == fields


def test_a_repeated_or_blank_column_of_notes_can_be_chosen_by_itself():
    options = Options(mapping={"Note (2)": "text", "Column 3": "email"})
    columns = attachments.map_columns(["Note", "Note", ""], "note", options)
    assert [column.field for column in columns] == ["ignore", "text", "email"]
