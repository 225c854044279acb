"""Review sheets: the groups of duplicates as a spreadsheet, in which people write what to do with each record.

`writing` makes the file, `reading` takes the decisions from it again, and `planning` turns them into one merge batch.
Nothing is stored in between: each row's entry in `checksums` shows whether its record is still what the reviewer saw.
"""
