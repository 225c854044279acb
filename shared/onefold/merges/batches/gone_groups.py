"""Groups of duplicates that are wholly gone from their source, which no bulk merge takes.

None of their records may be suggested as the survivor. They may also be gone only because an export was filtered, and
a merge cannot be undone.
"""

from pydantic import Field

from onefold import sources
from onefold.duplicates import groups
from onefold.paging import Page
from onefold.runtime import Tx


class ListedGroup(groups.Group):
    is_gone: bool = Field(description="Every member is tagged `gone-from-NAME`, so a bulk merge should leave it out")


def list_groups(tx: Tx, query: groups.GroupQuery) -> Page[ListedGroup]:
    page = groups.list_groups(tx, query)
    return Page[ListedGroup](data=_marked(tx, query.kind, page.data), next_cursor=page.next_cursor)


def get_group(tx: Tx, id: str) -> ListedGroup:
    group = groups.get_group(tx, id)
    return _marked(tx, group.kind, [group])[0]


def _marked(tx: Tx, kind: str, found: list[groups.Group]) -> list[ListedGroup]:
    """A member that is gone comes after the others, so the first tells."""
    gone = sources.find(tx, kind).gone_from_their_source(tx, [group.survivor_id for group in found])
    return [ListedGroup.model_construct(**dict(group), is_gone=group.survivor_id in gone) for group in found]
