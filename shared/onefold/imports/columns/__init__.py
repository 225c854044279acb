"""From a file's headers to a record's fields."""
