"""A stored plan keeps the columns that were visible when it was made. Adopting the table again may have hidden some."""

from onefold.merges.models import Preview
from onefold.records.models import Record

VISIBLE_FIELDS = """(
    SELECT ARRAY(SELECT onefold.field_of(name) FROM unnest(visible) name) FROM onefold.adopted_tables t
    WHERE t.kind = p.kind AND hidden_until IS NOT NULL
) AS visible_fields"""
"""SQL for the plan `p`. It is null unless a column of its kind has been hidden."""


def leave_out(preview: Preview, visible_fields: list[str]) -> Preview:
    """The examples of dropped rows go too, since their keys may copy such a column."""
    visible = {"id", "version", *visible_fields}
    if visible.issuperset(preview.result):
        return preview

    def shown(record: Record) -> Record:
        return {field: value for field, value in record.items() if field in visible}

    return preview.model_copy(
        update={
            "participants": list(map(shown, preview.participants)),
            "result": shown(preview.result),
            "conflicts": [each for each in preview.conflicts if each.field in visible],
            "dropped": [each for each in preview.dropped if each.field in visible],
            "moves": [move.model_copy(update={"collapsed_examples": []}) for move in preview.moves],
        }
    )
