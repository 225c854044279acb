"""From a row's cells to a record's values."""
