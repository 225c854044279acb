"""From a file's header to a record's fields.

`known_names` looks up one column's name. `mapping` then decides for the whole header, with the user's own choices.
"""
