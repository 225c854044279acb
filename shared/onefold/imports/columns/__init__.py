"""From a file's header to a record's fields.

`known_names` looks up one column's name, and `name_parts` the words of one that is not listed. `mapping` then decides
for the whole header, with the user's own choices. Last, `contents` and `split_values` go by `samples` of the values.
`shapes` says what a value looks like, and `owners` whose it is. `patterns` gives the known names to adopted tables.
"""
