"""Shows an adoption: how the table's rows are matched, what is shown of them, and what a merge does to them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from onefold_cli import output
from onefold_cli.output import Part

if TYPE_CHECKING:
    from onefold.adoption import Adoption, TableReference


def show_adoption(adoption: "Adoption", *, stderr: bool = False) -> None:
    rows = (
        [("" if number else heading, "bold"), line]
        for heading, lines in _sections(adoption)
        for number, line in enumerate(lines or ["none"])
    )
    output.table([], rows, stderr=stderr, indent=2)


def _sections(adoption: "Adoption") -> Iterator[tuple[str, list[Part]]]:
    yield "Table", [f"{adoption.table}, as the kind {adoption.kind}"]
    yield "Key", [adoption.key]
    view = f", by the view {adoption.match_view}" if adoption.match_view else ""
    yield "Matched", [f"as {adoption.matched_as}s{view}"]
    yield "Mapping", [f"{column} -> {field}" for column, field in adoption.mapping.items()]
    yield "Visible", [", ".join(adoption.visible)]
    yield "Hidden", [f"{', '.join(adoption.hidden)} (merged, but never shown)"] if adoption.hidden else []
    if adoption.within:
        yield "Within", [f"rows that differ in {adoption.within} are never merged"]
    yield "Absorbed rows", [f"are marked in {adoption.mark}" if adoption.mark else "are deleted"]
    if adoption.deleted_when:
        yield "Left out", [f"rows in which {adoption.deleted_when} is set"]
    yield "Events", ["for merges, and for the application's own writes" if adoption.events else "for merges only"]
    yield "References", list(map(_reference, adoption.references))
    if adoption.unregistered:
        advice = "no foreign key. If it holds these keys, register it with onefold.register_column"
        yield "Will not move", [(f"{each.table} ({each.column}): {advice}", "yellow") for each in adoption.unregistered]


def _reference(reference: "TableReference") -> Part:
    text = f"{reference.table} ({', '.join(reference.columns)})"
    text += f" where {reference.only_where}" if reference.only_where else ""
    return text if reference.indexed else (f"{text}: no index, so each merge reads the whole table", "yellow")
