"""The workspace's audit log: who did what, written in the transaction that did it.

`writing` adds entries, `reading` lists and searches them, `actors` names who acted, and `erasure` removes values and
names.
"""

from onefold.audit.models import AuditEntry, NewEntry, ValueChange
from onefold.audit.reading import entries_about, get_entry
from onefold.audit.writing import record, record_all

__all__ = ["AuditEntry", "NewEntry", "ValueChange", "entries_about", "get_entry", "record", "record_all"]
