"""Puts text from the catalog into a statement, in which a percent sign would otherwise be read as a parameter."""


def escaped(sql: str) -> str:
    """For SQL that Postgres wrote, such as a table's quoted name or an index's expression."""
    return sql.replace("%", "%%")


def quoted(name: str) -> str:
    """A column's name as an identifier."""
    return escaped('"' + name.replace('"', '""') + '"')


def as_text(value: str) -> str:
    """SQL for the text that a value's own type writes, and reads back exactly, as in a dump."""
    return f"CASE WHEN num_nulls({value}) = 0 THEN format('%%s', {value}) END"
