"""From a row's cells to a record's values.

`row_parser` tidies each cell and hands it to the parser of its field (`field_parsers`), which draws on
`lists`, `phones`, `dates`, `split_values` and `consent`. The result is a parsed row (`parsed_rows`).
"""
