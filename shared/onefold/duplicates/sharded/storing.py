"""Replacing the stored groups, some at a time. An old group goes when a new one takes any of its records."""

import json

from onefold.db.conditions import in_workspace
from onefold.duplicates import key_index, saved_groups, saved_model
from onefold.duplicates.matching.model import Frequencies, Model, Part, Proposal
from onefold.duplicates.sharded.step import Step


def replace_groups(step: Step) -> None:
    tx, source, [text] = step.tx, step.reader.source, step.scratch.take("groups", step.shard)
    groups = [
        Proposal(ids, score, reasons, list(map(Part._make, parts)))
        for ids, score, reasons, parts in json.loads(text.tobytes())
    ]
    tx.clean_gin_indexes("duplicate_groups")
    old = saved_groups.holding(tx, source, [id for group in groups for id in group.record_ids])
    saved_groups.replace(tx, source, step.scan_id, groups, [group["id"] for group in old])
    step.state.groups += len(groups)


def delete_other_groups(step: Step) -> None:
    source, at_once = step.reader.source, step.state.shard_records
    ids = step.tx.column(
        f"""SELECT id FROM onefold.duplicate_groups
            WHERE {in_workspace()} AND kind = %(kind)s AND scan_id <> %(scan_id)s LIMIT %(limit)s""",
        kind=source.name,
        scan_id=step.scan_id,
        limit=at_once,
    )
    saved_groups.delete(step.tx, source, ids)
    step.state.shards += len(ids) == at_once


def save_model(step: Step) -> None:
    source, state = step.reader.source, step.state
    key_index.delete_all_but(step.tx, source, step.scan_id)
    saved_model.replace(step.tx, source, step.scan_id, Model(**state.model), Frequencies(state.populations[-1], {}))
