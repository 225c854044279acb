"""The table of known column names as patterns, by which `onefold.adopt` recognises a table's columns in SQL.

A mapped column's values are shown to every reader. So only the fields by which duplicates are found are recognised,
and the opt-outs, and only in a column of a fitting type.
"""

from collections.abc import Iterator
from itertools import count

from onefold.db import Row
from onefold.imports.columns import known_names
from onefold.imports.columns.known_names import ALIASES, normalized_name

TEXT, TEXT_OR_NUMBER = ["text"], ["text", "integer"]
FAMILIES = {
    **dict.fromkeys(("first_name", "last_name", "full_name", "name", "emails", "domains", "job_title"), TEXT),
    "phones": TEXT_OR_NUMBER,
    "street": TEXT,
    "city": TEXT,
    "postal_code": TEXT_OR_NUMBER,
    "birth_date": ["time", "text"],
    "email_opt_out": ["boolean", "time"],
    "email_opt_in": ["boolean"],
    "region": [],
    "country": [],  # These can be mapped on request.
}


def name_patterns() -> Iterator[Row]:
    """The rows of `onefold.known_names`. An exact name is preferred to one with a prefix or a qualifier."""
    ranks = count()
    for kind, aliases in ALIASES.items():
        for level in range(3):
            for field in filter(aliases.__contains__, FAMILIES):
                names = "|".join(map(normalized_name, aliases[field].split(",")))
                if pattern := (
                    f"^({names})$",
                    known_names.loose_pattern(kind, field, names),
                    known_names.consent_pattern(field),
                )[level]:
                    yield {
                        "matched_as": kind,
                        "field": field,
                        "rank": next(ranks),
                        "pattern": pattern,
                        "families": FAMILIES[field],
                    }
