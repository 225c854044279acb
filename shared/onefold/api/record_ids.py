"""Turns `SOURCE:ID` in a request's path or query into the record's own id, before the endpoint sees it.

Ids in a body are left to the domain, since their kind may depend on what is stored, such as a batch.
"""

import re
from typing import Any

from onefold import sources
from onefold.records import source_ids
from onefold.records.kinds import KINDS, ORGANIZATION
from onefold.runtime import Tx
from onefold.web.routing import Route

_RECORD_IN_PATH = re.compile(rf"/v1/({'|'.join(KINDS)})s/<(\w+)>")
_KINDS_IN_QUERY = {"organization_id": ORGANIZATION.name, "parent_id": ORGANIZATION.name}
_ANY_KIND_IN_QUERY = ("record_id", "subject_id")


def with_own_ids(tx: Tx, endpoint: Route, arguments: dict[str, Any]) -> dict[str, Any]:
    if tx.installation_id:  # An integration's key reads no record, and may not have been granted external ids.
        return arguments
    arguments = dict(arguments)
    if match := _RECORD_IN_PATH.match(endpoint.path):
        kind, name = match.groups()
        arguments[name] = source_ids.first_holder(tx, KINDS[kind], arguments[name]) or arguments[name]
    if query := arguments.get("query"):
        for name in (*_KINDS_IN_QUERY, *_ANY_KIND_IN_QUERY):
            text = getattr(query, name, None) or ""
            # In the audit log and among deliveries, `customer:57` may also be a row of an adopted table.
            if source_ids.is_source_id(text) and text.partition(":")[0] not in sources.kinds(tx):
                source = sources.of_records(tx, [text], _KINDS_IN_QUERY.get(name) or getattr(query, "kind", None))
                setattr(query, name, source.own_ids(tx, [text]).get(text, text))
    return arguments
