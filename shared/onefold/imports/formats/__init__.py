"""From a file's bytes to a `Table` of rows (`tables`). `opening` tells the format by the contents, never by the name.

`encodings` and `text` turn bytes into lines, which `delimited`, `json_lines` or `vcards` reads. `workbooks` reads xlsx,
within `workbook_limits`. In delimited text and workbooks, `grids` takes the table from between the titles
(`headers`) and the `footers`. `card_syntax` splits vCards into properties, and `rejects` checks a file of rejects.
"""
