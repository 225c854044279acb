"""The types of what the API takes and gives.

`./run client` writes this file from the OpenAPI document. Do not edit it.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, final


@final
class Acknowledgement(TypedDict):
    cursor: int
    acknowledged: int
    """How many deliveries this marked as delivered"""


@final
class Address(TypedDict):
    street: str | None
    city: str | None
    region: str | None
    postal_code: str | None
    country: str | None


@final
class AddressInput(TypedDict):
    street: NotRequired[str | None]
    city: NotRequired[str | None]
    region: NotRequired[str | None]
    postal_code: NotRequired[str | None]
    country: NotRequired[str | None]


Adoption = TypedDict(
    "Adoption",
    {
        "kind": "str",
        "table": "str | None",
        "workspace_id": "str",
        "as": "Literal['contact', 'organization']",
        "key": "str",
        "match_view": "str | None",
        "mapping": "dict[str, str]",
        "visible": "list[str]",
        "hidden": "list[str]",
        "within": "str | None",
        "deleted_when": "str | None",
        "mark": "str | None",
        "events": "bool",
        "references": "list[TableReference]",
        "unregistered": "list[TableColumn]",
    },
)


@final
class AdoptionPage(TypedDict):
    data: list[Adoption]
    next_cursor: str | None


@final
class Aliases(TypedDict):
    id: str
    aliases: list[str]
    """The id of every record that this one has absorbed"""


@final
class AllFilter(TypedDict):
    all: list[Filter]


@final
class AnyFilter(TypedDict):
    any: list[Filter]


@final
class Approval(TypedDict):
    fingerprint: str
    """The fingerprint that the person saw"""


@final
class Attempt(TypedDict):
    number: int
    """From 1, and from 1 again after a retry or replay"""
    started_at: str
    duration_ms: int
    status: int | None
    """The HTTP status, if there was an answer"""
    error: str | None
    """The class of the error, or null if the destination acknowledged"""
    response: str
    """The first 4 KiB of the answer, or what went wrong when there was none"""


@final
class AttemptPage(TypedDict):
    data: list[Attempt]
    next_cursor: str | None


@final
class AuditEntry(TypedDict):
    id: str
    action: str
    subject_id: str
    subject_name: str | None
    """Also of something that was removed, unless it was erased"""
    actor: str
    """The id of a key, or `system`"""
    actor_name: str | None
    """The key's name, also once it is revoked"""
    details: dict[str, Any]
    changes: list[ValueChange] | None
    """An edit's old and new values. Erasure removes them"""
    created_at: str


@final
class AuditEntryPage(TypedDict):
    data: list[AuditEntry]
    next_cursor: str | None


@final
class Backfill(TypedDict):
    since: NotRequired[str | None]
    until: NotRequired[str | None]
    """Now, if left out"""
    cursor: NotRequired[str | None]
    """The `next_cursor` of an unfinished answer"""
    snapshot: NotRequired[bool]
    """Sends every current record instead, whatever the window (default: `false`)"""
    include_skipped: NotRequired[bool]
    """Also offers the window's skipped changes to today's filter (default: `false`)"""
    statuses: NotRequired[list[Literal["pending", "retrying", "delivered", "dead", "failed", "skipped_filter"]] | None]
    """Taken as in a replay, but a missed change has no status"""


@final
class Backoff(TypedDict):
    reason: Literal["throttled", "internal"]
    """The destination asked to slow down, or Onefold itself could not send"""
    detail: str
    since: str
    """The start of the first of these waits in a row"""
    until: str


@final
class Batch(TypedDict):
    id: str
    kind: str
    status: Literal["draft", "running", "finished", "cancelled"]
    approved_by: str | None
    approved_by_name: str | None
    """The name of that key"""
    created_at: str
    fingerprint: str
    """Covers the fingerprint of every plan, and the dismissals"""
    totals: Totals


@final
class BatchEvent(TypedDict):
    type: Literal["onefold.batch"]
    timestamp: str
    """The time of the change"""
    data: list[DeliveredEvent]


@final
class BatchRequest(TypedDict):
    groups: list[PlanRequest]
    kind: NotRequired[str | None]
    """By default, the kind of the first group"""


@final
class BatchSummary(TypedDict):
    id: str
    kind: str
    status: Literal["draft", "running", "finished", "cancelled"]
    approved_by: str | None
    approved_by_name: str | None
    """The name of that key"""
    created_at: str


@final
class BatchSummaryPage(TypedDict):
    data: list[BatchSummary]
    next_cursor: str | None


@final
class Blocker(TypedDict):
    code: Literal[
        "hold",
        "not_duplicate",
        "hierarchy_loop",
        "over_limit",
        "unique_collision",
        "table_inaccessible",
        "application_refused",
        "different_tenants",
        "column_missing",
    ]
    message: str
    record_id: str | None
    table: str | None
    key: str | None


@final
class Candidate(TypedDict):
    record_id: str
    value: Any


@final
class CatchUp(TypedDict):
    count: int
    """The deliveries that this request queued"""
    skipped: int
    """Those that the filter passed over"""
    next_cursor: str | None
    """Unless null, more is left: repeat the request with this as `cursor`"""
    expired: int
    """The missed changes that were older than the retention, and cannot be sent"""


@final
class ChangedFilter(TypedDict):
    changed: str
    """A field in the event's `changed_fields`"""


@final
class Column(TypedDict):
    position: int
    name: str
    field: str
    rank: list[int]
    """Of several columns for one field, the lowest is preferred"""
    address: str
    """Which of a row's addresses the column belongs to"""
    guessed: bool
    """Whether its values, and not its name, told the field"""


@final
class Conflict(TypedDict):
    """A field for which the records hold different values."""

    field: str
    candidates: list[Candidate]
    winner: Candidate
    decided_by: Literal["choice", "opt_out", "survivor", "newest", "oldest", "longest", "rank"]


@final
class Connection(TypedDict):
    id: str
    installation_id: str
    name: str | None
    kind: Literal["webhook", "pull", "sqs", "eventbridge"]
    status: Literal["connected", "disconnected"]
    url: str | None
    """Of a webhook's URL, other roles than admin see only the origin"""
    event_bus_arn: str | None
    role_arn: str | None
    external_id: str | None
    """The role's trust policy must require this as `sts:ExternalId`"""
    max_in_flight: int
    rate_limit: float | Decimal | None
    ordered: bool
    batch_size: int
    header_names: list[str]
    """Of a webhook's fixed `headers`, whose values are never shown"""
    backoff: Backoff | None
    """Set while nothing is sent to it. Waiting spends no attempt"""
    previous_secret_expires_at: str | None
    version: int
    created_at: str
    updated_at: str


@final
class ConnectionEdit(TypedDict):
    """A new address keeps the backlog, which is then sent there. Any change ends a backoff.

    `headers` replaces all the stored ones. A URL with another scheme, host or port drops them.
    """

    version: NotRequired[int | None]
    """If given, the edit is refused unless this is current"""
    name: NotRequired[str | None]
    url: NotRequired[str | None]
    """A webhook's URL, or an SQS queue's"""
    event_bus_arn: NotRequired[str | None]
    role_arn: NotRequired[str | None]
    """For SQS and EventBridge: the role that Onefold assumes to send"""
    max_in_flight: NotRequired[int]
    """The most requests open at once"""
    rate_limit: NotRequired[float | Decimal | None]
    """The most deliveries a second"""
    ordered: NotRequired[bool]
    """A subject's next delivery waits until the one before has ended"""
    batch_size: NotRequired[int]
    """The most deliveries in one request"""
    headers: NotRequired[dict[str, str] | None]
    """Sent with each of a webhook's requests. They are stored encrypted, and only their names are shown"""


@final
class ConnectionPage(TypedDict):
    data: list[Connection]
    next_cursor: str | None


@final
class ConnectionWithCredential(TypedDict):
    id: str
    installation_id: str
    name: str | None
    kind: Literal["webhook", "pull", "sqs", "eventbridge"]
    status: Literal["connected", "disconnected"]
    url: str | None
    """Of a webhook's URL, other roles than admin see only the origin"""
    event_bus_arn: str | None
    role_arn: str | None
    external_id: str | None
    """The role's trust policy must require this as `sts:ExternalId`"""
    max_in_flight: int
    rate_limit: float | Decimal | None
    ordered: bool
    batch_size: int
    header_names: list[str]
    """Of a webhook's fixed `headers`, whose values are never shown"""
    backoff: Backoff | None
    """Set while nothing is sent to it. Waiting spends no attempt"""
    previous_secret_expires_at: str | None
    version: int
    created_at: str
    updated_at: str
    secret: str | None
    """A webhook's signing secret. It is shown once"""
    key: str | None
    """A pull connection's key. It is shown once"""


@final
class Contact(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: str
    updated_at: str
    first_name: str | None
    last_name: str | None
    emails: list[str]
    phones: list[str]
    job_title: str | None
    birth_date: str | None
    address: Address | None
    organizations: list[Membership]
    tags: list[str]
    external_ids: list[ExternalId]
    email_opt_out: bool
    custom: dict[str, Any]


@final
class ContactBatch(TypedDict):
    data: list[Contact]


@final
class ContactCreatedData(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: NotRequired[str]
    updated_at: NotRequired[str]
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[PartialAddress | None]
    organizations: NotRequired[list[Membership]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    email_opt_out: NotRequired[bool]
    custom: NotRequired[dict[str, Any]]
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""


@final
class ContactCreatedEvent(TypedDict):
    """The contact was created"""

    type: Literal["contact.created"]
    timestamp: str
    """The time of the change"""
    data: ContactCreatedData


@final
class ContactDeletedData(TypedDict):
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""
    id: str
    version: int
    merged_into: NotRequired[str]
    """Present when the record was absorbed: the survivor's id"""
    merge_id: NotRequired[str]
    """Present when the record was absorbed"""


@final
class ContactDeletedEvent(TypedDict):
    """The contact was deleted, or absorbed in a merge"""

    type: Literal["contact.deleted"]
    timestamp: str
    """The time of the change"""
    data: ContactDeletedData


@final
class ContactEdit(TypedDict):
    """Each field that is given replaces the stored one whole."""

    version: NotRequired[int | None]
    """If given, the edit is refused unless this is current"""
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[AddressInput | None]
    organizations: NotRequired[list[MembershipInput]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalIdInput]]
    email_opt_out: NotRequired[bool]
    custom: NotRequired[dict[str, Any]]


@final
class ContactFields(TypedDict):
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[AddressInput | None]
    organizations: NotRequired[list[MembershipInput]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalIdInput]]
    email_opt_out: NotRequired[bool]
    """(default: `false`)"""
    custom: NotRequired[dict[str, Any]]


@final
class ContactFieldsBatch(TypedDict):
    data: list[ContactFields]


@final
class ContactMergedData(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: NotRequired[str]
    updated_at: NotRequired[str]
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[PartialAddress | None]
    organizations: NotRequired[list[Membership]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    email_opt_out: NotRequired[bool]
    custom: NotRequired[dict[str, Any]]
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""
    changed_fields: list[str]
    absorbed_ids: list[str]
    merge_id: str


@final
class ContactMergedEvent(TypedDict):
    """The contact absorbed others in a merge"""

    type: Literal["contact.merged"]
    timestamp: str
    """The time of the change"""
    data: ContactMergedData


@final
class ContactRecordPage(TypedDict):
    data: list[Contact]
    next_cursor: str | None
    total: int | None
    """If it was asked for"""


@final
class ContactUpdatedData(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: NotRequired[str]
    updated_at: NotRequired[str]
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[PartialAddress | None]
    organizations: NotRequired[list[Membership]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    email_opt_out: NotRequired[bool]
    custom: NotRequired[dict[str, Any]]
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""
    changed_fields: list[str]
    merge_id: NotRequired[str]
    """Present when a merge made the change"""


@final
class ContactUpdatedEvent(TypedDict):
    """The contact was changed"""

    type: Literal["contact.updated"]
    timestamp: str
    """The time of the change"""
    data: ContactUpdatedData


@final
class ContactUpsert(TypedDict):
    """The contact with this source's `id` gets the fields that are given."""

    source: str
    id: str
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[AddressInput | None]
    organizations: NotRequired[list[MembershipInput]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalIdInput]]
    email_opt_out: NotRequired[bool]
    custom: NotRequired[dict[str, Any]]


@final
class ContactUpsertBatch(TypedDict):
    data: list[ContactUpsert]


@final
class Counts(TypedDict):
    """The first four add up to the rows done. Warnings are about single cells, or the file's columns."""

    created: int
    updated: int
    unchanged: int
    rejected: int
    warnings: int


@final
class Cursor(TypedDict):
    cursor: int


@final
class Decisions(TypedDict):
    kind: NotRequired[str | None]
    """Needed for an adopted table"""
    batch_id: NotRequired[str | None]
    """The draft to add to. By default, a new batch"""
    groups: list[SheetGroupInput]


@final
class DeliveredContactCreated(TypedDict):
    """The contact was created"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["contact.created"]
    timestamp: str
    """The time of the change"""
    data: ContactCreatedData


@final
class DeliveredContactDeleted(TypedDict):
    """The contact was deleted, or absorbed in a merge"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["contact.deleted"]
    timestamp: str
    """The time of the change"""
    data: ContactDeletedData


@final
class DeliveredContactMerged(TypedDict):
    """The contact absorbed others in a merge"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["contact.merged"]
    timestamp: str
    """The time of the change"""
    data: ContactMergedData


@final
class DeliveredContactUpdated(TypedDict):
    """The contact was changed"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["contact.updated"]
    timestamp: str
    """The time of the change"""
    data: ContactUpdatedData


@final
class DeliveredOrganizationCreated(TypedDict):
    """The organization was created"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["organization.created"]
    timestamp: str
    """The time of the change"""
    data: OrganizationCreatedData


@final
class DeliveredOrganizationDeleted(TypedDict):
    """The organization was deleted, or absorbed in a merge"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["organization.deleted"]
    timestamp: str
    """The time of the change"""
    data: OrganizationDeletedData


@final
class DeliveredOrganizationMerged(TypedDict):
    """The organization absorbed others in a merge"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["organization.merged"]
    timestamp: str
    """The time of the change"""
    data: OrganizationMergedData


@final
class DeliveredOrganizationUpdated(TypedDict):
    """The organization was changed"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["organization.updated"]
    timestamp: str
    """The time of the change"""
    data: OrganizationUpdatedData


@final
class DeliveredOther(TypedDict):
    """A change to a row of an adopted table, or one of your own events. `GET /v1/event-types` has its schema"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: str
    timestamp: str
    """The time of the change"""
    data: dict[str, Any]
    subject: NotRequired[str]
    """Only in your own events: the id of what they are about"""


@final
class DeliveredTest(TypedDict):
    """Someone tested the connection"""

    id: str
    """The delivery's id, which a repeat has too"""
    type: Literal["onefold.test"]
    timestamp: str
    """The time of the change"""
    data: TestData


@final
class Delivery(TypedDict):
    id: str
    """Also the `webhook-id` of every attempt"""
    subscription_id: str
    connection_id: str
    event_id: str
    event_type: str
    record_id: str
    status: Literal["pending", "retrying", "delivered", "dead", "failed", "skipped_filter"]
    attempts: int
    """Those since it was made, or last retried or replayed"""
    next_attempt_at: str | None
    response_status: int | None
    """The HTTP status of the last attempt"""
    error: str | None
    """The class of the last attempt's error, or why the delivery failed"""
    skip_reason: str | None
    """For `skipped_filter`: the condition that was false or unknown. Null if release 0.1 skipped it"""
    created_at: str
    updated_at: str


@final
class DeliveryPage(TypedDict):
    data: list[Delivery]
    next_cursor: str | None


@final
class DeliveryWithEvent(TypedDict):
    id: str
    """Also the `webhook-id` of every attempt"""
    subscription_id: str
    connection_id: str
    event_id: str
    event_type: str
    record_id: str
    status: Literal["pending", "retrying", "delivered", "dead", "failed", "skipped_filter"]
    attempts: int
    """Those since it was made, or last retried or replayed"""
    next_attempt_at: str | None
    response_status: int | None
    """The HTTP status of the last attempt"""
    error: str | None
    """The class of the last attempt's error, or why the delivery failed"""
    skip_reason: str | None
    """For `skipped_filter`: the condition that was false or unknown. Null if release 0.1 skipped it"""
    created_at: str
    updated_at: str
    event: Event
    """What is sent: {type, timestamp, data}, and the `subject` of your own events"""


@final
class Dismissed(TypedDict):
    count: int


@final
class DistinctRecords(TypedDict):
    kind: NotRequired[str | None]
    """Needed for an adopted table"""
    record_ids: list[str]
    """No two of these are duplicates"""


@final
class DroppedValue(TypedDict):
    record_id: str
    value: Any
    field: str


@final
class DuringFilter(TypedDict):
    during: Hours


@final
class Erasure(TypedDict):
    erased_ids: list[str]


@final
class EventType(TypedDict):
    type: str
    description: str
    kind: str | None
    """The kind of record whose changes it reports. Null for your own types"""
    schema: dict[str, Any]
    """The JSON Schema of the event's `data`"""


@final
class EventTypePage(TypedDict):
    data: list[EventType]
    next_cursor: str | None


@final
class ExternalId(TypedDict):
    source: str
    id: str


@final
class ExternalIdInput(TypedDict):
    source: str
    id: str


@final
class Failure(TypedDict):
    code: Literal[
        "lock_timeout",
        "participant_missing",
        "blocked",
        "stale",
        "application_refused",
        "survivor_invalid",
        "statement_timeout",
        "internal",
    ]
    reason: str
    step: Literal["verify", "accept", "apply", "record"]


@final
class FieldChange(TypedDict):
    field: str
    before: Any
    after: Any


@final
class FieldFilter(TypedDict):
    field: str
    """A path into the event's `data`, such as `address.country`"""
    op: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "starts_with", "ends_with", "exists"]
    value: NotRequired[str | float | Decimal | bool | list[str | float | Decimal | bool] | None]
    """A list for `in`. `exists` needs none"""


@final
class FilterTrial(TypedDict):
    installation_id: str
    """Its accepted types and fields apply"""
    event_type: str
    filter: NotRequired[Filter | None]


@final
class Groups(TypedDict):
    groups: list[PlanRequest]


@final
class GroupsDismissal(TypedDict):
    record_ids: NotRequired[list[str] | None]
    """The members that do not belong with the rest. By default, no two belong"""


@final
class HiddenConflict(TypedDict):
    """A hidden column of an adopted table in which the rows differ. Its values are never shown."""

    field: str
    record_ids: list[str]
    """The rows in which it is not blank"""
    winner_id: str
    """The row whose value stays"""
    decided_by: Literal["choice", "opt_out", "survivor", "newest", "oldest", "longest", "rank"]


@final
class Hold(TypedDict):
    """While a record has a hold, it cannot be merged, deleted or erased."""

    id: str
    record_id: str
    created_by: str
    created_by_name: str | None
    """The name of that key"""
    created_at: str
    reason: str


@final
class HoldFields(TypedDict):
    reason: str


@final
class HoldPage(TypedDict):
    data: list[Hold]
    next_cursor: str | None


Hours = TypedDict(
    "Hours",
    {
        "days": "NotRequired[list[Literal['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun']]]",
        "from": "NotRequired[str]",
        "to": "NotRequired[str]",
        "zone": "str",
        "field": "NotRequired[str | None]",
    },
)


@final
class Import(TypedDict):
    seem_to_exist: Lookalikes
    """Rows that make a new record, although one like it was there before"""
    sync: SyncCounts | None
    """What a sync does besides importing its rows"""
    id: str
    filename: str
    size: int
    options: Options
    status: Status
    dry_run: bool
    """Whether the counts are those of a preview"""
    failure: str | None
    layout: Layout | None
    samples: list[SampleRow]
    """From a preview: the first rows, as records"""
    counts: Counts
    uploaded: bool
    """Whether every part of the file has arrived"""
    bytes_read: int
    created_at: str
    finished_at: str | None
    expires_at: str | None
    """When the file, samples and rejects are deleted; null once they are"""
    part_size: int
    """Upload the file in parts of this many bytes"""
    progress: float | Decimal
    """From 0 to 1"""


@final
class ImportEdit(TypedDict):
    options: OptionsInput
    """Replaces the options whole"""


@final
class ImportPage(TypedDict):
    data: list[Import]
    next_cursor: str | None


@final
class Installation(TypedDict):
    id: str
    integration_id: str
    status: Literal["enabled", "suspended"]
    accepted_events: list[str]
    accepted_fields: dict[str, list[str]]
    version: int
    created_at: str
    updated_at: str


@final
class InstallationEdit(TypedDict):
    version: NotRequired[int | None]
    """If given, the edit is refused unless this is current"""
    accepted_events: NotRequired[list[str]]
    """The whole list: a type left out is withdrawn"""
    accepted_fields: NotRequired[dict[str, list[str]]]
    """By kind or event type, the only fields that it receives. One that is not named is granted whole"""
    status: NotRequired[Literal["enabled", "suspended"]]


@final
class InstallationPage(TypedDict):
    data: list[Installation]
    next_cursor: str | None


@final
class Integration(TypedDict):
    id: str
    name: str
    events: list[str]
    version: int
    created_at: str
    updated_at: str


@final
class IntegrationPage(TypedDict):
    data: list[Integration]
    next_cursor: str | None


@final
class InvalidEvent(TypedDict):
    id: str
    type: str
    subject: str
    occurred_at: str
    problem: str
    body: str
    """The JSON that would have been sent, as text"""


@final
class InvalidEventsDismissal(TypedDict):
    type: str


@final
class Item(TypedDict):
    kind: Literal[
        "admin_key_expiring",
        "subscription_paused_by_failures",
        "missed_changes",
        "old_backlog",
        "unroutable_event",
        "table_gap",
        "failed_merge",
        "invalid_event",
        "dead_delivery",
    ]
    id: str
    """Of the key, subscription, event, gap, merge or delivery"""
    message: str
    since: str
    subscription_id: str | None
    plan_id: str | None


@final
class ItemPage(TypedDict):
    data: list[Item]
    next_cursor: str | None


@final
class Job(TypedDict):
    steps: list[Step]
    started_at: str | None
    reported_at: str | None


@final
class Key(TypedDict):
    id: str
    name: str | None
    role: Role
    connection_id: str | None
    installation_id: str | None
    created_at: str
    expires_at: str | None
    revoked_at: str | None


@final
class KeyPage(TypedDict):
    data: list[Key]
    next_cursor: str | None


@final
class KeyRequest(TypedDict):
    role: Literal["admin", "operator", "editor", "reader", "integration"]
    name: NotRequired[str | None]
    installation_id: NotRequired[str | None]
    """For the role `integration`: the only one that it can see"""
    expires_at: NotRequired[str | None]
    """When it stops working. By default it never does"""


@final
class KindRules(TypedDict):
    must_agree: list[str]
    """Records that differ in one are never grouped"""
    identifiers: list[str]
    """Likewise, and to share one is strong evidence"""


@final
class KindRulesInput(TypedDict):
    must_agree: NotRequired[list[str]]
    """Records that differ in one are never grouped"""
    identifiers: NotRequired[list[str]]
    """Likewise, and to share one is strong evidence"""


@final
class Layout(TypedDict):
    """How the file was read."""

    format: str
    encoding: str | None
    accented_names: list[str]
    """Unless the file is Unicode, its first accented names, to check the encoding by"""
    kind: Literal["contact", "organization", "note", "task"]
    header_line: int | None
    """0 if no line names the columns; null in vCard and JSON"""
    columns: list[Column]
    date_order: Literal["day-first", "month-first"] | None
    serial_dates: bool
    """Whether a birth date such as 30750 is a spreadsheet's number"""
    source_date_order: Literal["day-first", "month-first"] | None
    """Of the created and modified dates"""
    country: str | None
    rows: int
    company_cards: int
    """How many of a file of contacts' rows are organizations' vCards"""
    skipped: list[str]
    """The first 100 titles, footers and groups' vCards, which are not rows"""
    skipped_count: int
    """How many there are in all. Blank lines are not counted"""
    warnings: list[Problem]
    """About the whole file. They lead the import's warnings"""
    piece_ends: list[int]
    """The rows are stored in pieces: how many there are up to the end of each"""


@final
class LeftOut(TypedDict):
    group: str
    line: int
    reason: str


@final
class ListedGroup(TypedDict):
    id: str
    kind: str
    scan_id: str
    record_ids: list[str]
    """The suggested survivor first"""
    names: list[str]
    """Of the records, in the same order"""
    survivor_id: str
    """By the rules, or else the one whose values the rest confirm most"""
    score: float | Decimal
    """From 0 to 1: how likely the weakest member is to belong"""
    reasons: list[str]
    has_more: bool
    """More copies exist than one merge takes. Merge, then scan the changes"""
    is_gone: bool
    """Every member is tagged `gone-from-NAME`, so a bulk merge should leave it out"""


@final
class ListedGroupPage(TypedDict):
    data: list[ListedGroup]
    next_cursor: str | None


@final
class ListedPair(TypedDict):
    id: str
    kind: str
    record_ids: list[str]
    """The two records, or the survivors that they have been merged into"""
    created_by: str
    created_at: str
    created_by_name: str | None
    """The name of that key"""


@final
class ListedPairPage(TypedDict):
    data: list[ListedPair]
    next_cursor: str | None


@final
class Lookalike(TypedDict):
    line: int
    record_id: str


@final
class Lookalikes(TypedDict):
    count: int
    compared: int
    """The new rows that were compared: past 1,000, perhaps only a sample"""
    examples: list[Lookalike]
    """The first 20"""


@final
class Manifest(TypedDict):
    name: str
    events: list[str]
    """The event types that the integration can take"""


@final
class ManifestEdit(TypedDict):
    version: NotRequired[int | None]
    """If given, the edit is refused unless this is current"""
    name: NotRequired[str]
    events: NotRequired[list[str]]
    """A type left out is withdrawn from every installation"""


@final
class Match(TypedDict):
    """A likely duplicate of one record that was checked."""

    record_id: str
    name: str
    score: float | Decimal
    """From 0 to 1: how likely the two are to be duplicates"""
    reasons: list[str]


@final
class MatchPage(TypedDict):
    data: list[Match]
    next_cursor: str | None


@final
class Membership(TypedDict):
    id: str
    """The organization"""
    role: str | None


@final
class MembershipInput(TypedDict):
    id: str
    """The organization"""
    role: NotRequired[str | None]


@final
class Merge(TypedDict):
    id: str
    plan_id: str
    status: Literal["queued", "running", "succeeded", "failed"]
    failure: Failure | None
    outcome: Outcome | None
    job: Job
    executed_by: str
    executed_by_name: str | None
    """The name of that key"""
    created_at: str
    finished_at: str | None


@final
class MergePage(TypedDict):
    data: list[Merge]
    next_cursor: str | None


@final
class Missed(TypedDict):
    """All that the subscription has missed."""

    cursor: NotRequired[str | None]
    """The `next_cursor` of an unfinished answer"""


@final
class Move(TypedDict):
    """What happens to one table's rows that point at the absorbed records."""

    table: str
    moved: int
    collapsed: int
    """Rows that go because the survivor would otherwise have them twice"""
    collapsed_examples: list[dict[str, Any]]
    """The first few of those rows. Of one of your own tables, only the key"""


@final
class NewConnection(TypedDict):
    name: NotRequired[str | None]
    url: NotRequired[str | None]
    """A webhook's URL, or an SQS queue's"""
    event_bus_arn: NotRequired[str | None]
    role_arn: NotRequired[str | None]
    """For SQS and EventBridge: the role that Onefold assumes to send"""
    max_in_flight: NotRequired[int]
    """The most requests open at once (default: `16`)"""
    rate_limit: NotRequired[float | Decimal | None]
    """The most deliveries a second"""
    ordered: NotRequired[bool]
    """A subject's next delivery waits until the one before has ended (default: `false`)"""
    batch_size: NotRequired[int]
    """The most deliveries in one request (default: `1`)"""
    headers: NotRequired[dict[str, str] | None]
    """Sent with each of a webhook's requests. They are stored encrypted, and only their names are shown"""
    installation_id: str
    kind: NotRequired[Literal["webhook", "pull", "sqs", "eventbridge"]]
    """(default: `\"webhook\"`)"""


@final
class NewEvent(TypedDict):
    type: str
    subject: str
    """The id of what the event is about. It is never erased, so it should not be personal data"""
    data: dict[str, Any]
    key: NotRequired[str | None]
    """Repeating a key with the same type makes no second event"""


@final
class NewEvents(TypedDict):
    data: list[NewEvent]


@final
class NewImport(TypedDict):
    filename: str
    """Only shown: the contents tell the format"""
    size: int
    """In bytes, up to 1 GB"""
    options: NotRequired[OptionsInput]


@final
class NewInstallation(TypedDict):
    integration_id: str
    accepted_events: list[str]
    accepted_fields: NotRequired[dict[str, list[str]]]
    """By kind or event type, the only fields that it receives. One that is not named is granted whole"""


@final
class NewKey(TypedDict):
    id: str
    name: str | None
    role: Role
    connection_id: str | None
    installation_id: str | None
    created_at: str
    expires_at: str | None
    revoked_at: str | None
    key: str


@final
class NewSubscription(TypedDict):
    connection_id: str
    event_type: str
    filter: NotRequired[Filter | None]
    installation_id: NotRequired[str | None]
    """If given, it must be the connection's"""


@final
class NotDuplicate(TypedDict):
    id: str
    kind: str
    record_ids: list[str]
    """The two records, or the survivors that they have been merged into"""
    created_by: str
    created_at: str


@final
class NotDuplicatePage(TypedDict):
    data: list[NotDuplicate]
    next_cursor: str | None


NotFilter = TypedDict("NotFilter", {"not": "Filter"})


@final
class Note(TypedDict):
    id: str
    record_id: str
    created_by: str
    created_by_name: str | None
    """The name of that key"""
    created_at: str
    text: str


@final
class NoteFields(TypedDict):
    text: str


@final
class NotePage(TypedDict):
    data: list[Note]
    next_cursor: str | None


@final
class Notice(TypedDict):
    id: str
    kind: str
    subject_id: str
    message: str
    created_at: str


@final
class NoticePage(TypedDict):
    data: list[Notice]
    next_cursor: str | None


@final
class Options(TypedDict):
    kind: Literal["contact", "organization", "note", "task"] | None
    """Contacts, unless the columns can only be organizations'"""
    source: str | None
    """The system that the file's ids belong to"""
    sync: bool
    """The file is all that the source now holds. Needs `source`"""
    encoding: str | None
    """Overrides the encoding that was detected"""
    sheet: str | None
    """The sheet to read, where a workbook has several tables"""
    header_line: int | None
    """The line or sheet's row that names the columns, or 0 if none does"""
    date_order: Literal["day-first", "month-first"] | None
    """How to read a date such as 03/09/1984"""
    country: str | None
    """For national phone numbers in rows that name no country"""
    mapping: dict[str, str]
    """Column name to field, `custom` or `ignore`"""


@final
class OptionsInput(TypedDict):
    kind: NotRequired[Literal["contact", "organization", "note", "task"] | None]
    """Contacts, unless the columns can only be organizations'"""
    source: NotRequired[str | None]
    """The system that the file's ids belong to"""
    sync: NotRequired[bool]
    """The file is all that the source now holds. Needs `source`"""
    encoding: NotRequired[str | None]
    """Overrides the encoding that was detected"""
    sheet: NotRequired[str | None]
    """The sheet to read, where a workbook has several tables"""
    header_line: NotRequired[int | None]
    """The line or sheet's row that names the columns, or 0 if none does"""
    date_order: NotRequired[Literal["day-first", "month-first"] | None]
    """How to read a date such as 03/09/1984"""
    country: NotRequired[str | None]
    """For national phone numbers in rows that name no country"""
    mapping: NotRequired[dict[str, str]]
    """Column name to field, `custom` or `ignore`"""


@final
class Organization(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: str
    updated_at: str
    name: str | None
    domains: list[str]
    phones: list[str]
    address: Address | None
    parent_id: str | None
    tags: list[str]
    external_ids: list[ExternalId]
    custom: dict[str, Any]


@final
class OrganizationBatch(TypedDict):
    data: list[Organization]


@final
class OrganizationCreatedData(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: NotRequired[str]
    updated_at: NotRequired[str]
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    address: NotRequired[PartialAddress | None]
    parent_id: NotRequired[str | None]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    custom: NotRequired[dict[str, Any]]
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""


@final
class OrganizationCreatedEvent(TypedDict):
    """The organization was created"""

    type: Literal["organization.created"]
    timestamp: str
    """The time of the change"""
    data: OrganizationCreatedData


@final
class OrganizationDeletedData(TypedDict):
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""
    id: str
    version: int
    merged_into: NotRequired[str]
    """Present when the record was absorbed: the survivor's id"""
    merge_id: NotRequired[str]
    """Present when the record was absorbed"""


@final
class OrganizationDeletedEvent(TypedDict):
    """The organization was deleted, or absorbed in a merge"""

    type: Literal["organization.deleted"]
    timestamp: str
    """The time of the change"""
    data: OrganizationDeletedData


@final
class OrganizationEdit(TypedDict):
    """Each field that is given replaces the stored one whole."""

    version: NotRequired[int | None]
    """If given, the edit is refused unless this is current"""
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    address: NotRequired[AddressInput | None]
    parent_id: NotRequired[str | None]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalIdInput]]
    custom: NotRequired[dict[str, Any]]


@final
class OrganizationFields(TypedDict):
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    address: NotRequired[AddressInput | None]
    parent_id: NotRequired[str | None]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalIdInput]]
    custom: NotRequired[dict[str, Any]]


@final
class OrganizationFieldsBatch(TypedDict):
    data: list[OrganizationFields]


@final
class OrganizationMergedData(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: NotRequired[str]
    updated_at: NotRequired[str]
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    address: NotRequired[PartialAddress | None]
    parent_id: NotRequired[str | None]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    custom: NotRequired[dict[str, Any]]
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""
    changed_fields: list[str]
    absorbed_ids: list[str]
    merge_id: str


@final
class OrganizationMergedEvent(TypedDict):
    """The organization absorbed others in a merge"""

    type: Literal["organization.merged"]
    timestamp: str
    """The time of the change"""
    data: OrganizationMergedData


@final
class OrganizationRecordPage(TypedDict):
    data: list[Organization]
    next_cursor: str | None
    total: int | None
    """If it was asked for"""


@final
class OrganizationUpdatedData(TypedDict):
    id: str
    version: int
    """Grows with each change"""
    created_at: NotRequired[str]
    updated_at: NotRequired[str]
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    address: NotRequired[PartialAddress | None]
    parent_id: NotRequired[str | None]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    custom: NotRequired[dict[str, Any]]
    erased: NotRequired[bool]
    """Present once the contact was erased. Its fields are then blank"""
    changed_fields: list[str]
    merge_id: NotRequired[str]
    """Present when a merge made the change"""


@final
class OrganizationUpdatedEvent(TypedDict):
    """The organization was changed"""

    type: Literal["organization.updated"]
    timestamp: str
    """The time of the change"""
    data: OrganizationUpdatedData


@final
class OrganizationUpsert(TypedDict):
    """The organization with this source's `id` gets the fields that are given."""

    source: str
    id: str
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    address: NotRequired[AddressInput | None]
    parent_id: NotRequired[str | None]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalIdInput]]
    custom: NotRequired[dict[str, Any]]


@final
class OrganizationUpsertBatch(TypedDict):
    data: list[OrganizationUpsert]


@final
class OtherEvent(TypedDict):
    """A change to a row of an adopted table, or one of your own events. `GET /v1/event-types` has its schema"""

    type: str
    timestamp: str
    """The time of the change"""
    data: dict[str, Any]
    subject: NotRequired[str]
    """Only in your own events: the id of what they are about"""


@final
class Outcome(TypedDict):
    survivor_id: str
    absorbed_ids: list[str]
    version: int
    """The survivor's version after the merge"""
    moved: dict[str, int]
    """The number of rows moved, for each table"""
    audit_id: str
    """The audit entry that holds a snapshot of each participant"""


@final
class PartialAddress(TypedDict):
    street: NotRequired[str | None]
    city: NotRequired[str | None]
    region: NotRequired[str | None]
    postal_code: NotRequired[str | None]
    country: NotRequired[str | None]


@final
class Plan(TypedDict):
    participants: list[Contact | Organization | AdoptedRow]
    """The records as they were planned, the survivor first"""
    result: PlannedContact | PlannedOrganization | AdoptedRow
    """The survivor's id and fields after the merge"""
    conflicts: list[Conflict]
    hidden_conflicts: list[HiddenConflict]
    dropped: list[DroppedValue]
    more_dropped: int
    """Members' roles that `dropped` has no room for. The audit entry has all"""
    moves: list[Move]
    not_duplicates: list[NotDuplicate]
    """Decisions that two of these records are not duplicates, which a merge overrules"""
    blockers: list[Blocker]
    id: str
    kind: str
    status: Literal["draft", "approved", "executing", "executed", "discarded"]
    fingerprint: str
    survivor_id: str
    absorbed_ids: list[str]
    choices: dict[str, str]
    approved_by: str | None
    approved_by_name: str | None
    """The name of that key"""
    merge_id: str | None
    """The latest attempt since the plan was made or refreshed"""
    batch_id: str | None
    created_at: str


@final
class PlanPage(TypedDict):
    data: list[Plan]
    next_cursor: str | None


@final
class PlanRequest(TypedDict):
    kind: NotRequired[str | None]
    """Needed for an adopted table, whose ids are its keys as text"""
    survivor_id: str
    absorbed_ids: list[str]
    choices: NotRequired[dict[str, str]]
    """For a field such as `job_title` or `custom.tier`, whose value to keep"""


@final
class PlannedContact(TypedDict):
    id: str
    first_name: str | None
    last_name: str | None
    emails: list[str]
    phones: list[str]
    job_title: str | None
    birth_date: str | None
    address: Address | None
    organizations: list[Membership]
    tags: list[str]
    external_ids: list[ExternalId]
    email_opt_out: bool
    custom: dict[str, Any]


@final
class PlannedOrganization(TypedDict):
    id: str
    name: str | None
    domains: list[str]
    phones: list[str]
    address: Address | None
    parent_id: str | None
    tags: list[str]
    external_ids: list[ExternalId]
    custom: dict[str, Any]


@final
class PlannedSheet(TypedDict):
    batch_id: str | None
    """Null if every group was left out, and so no batch was made"""
    left_out: list[LeftOut]
    """The groups whose records have changed since the sheet was written"""


@final
class Problem(TypedDict):
    line: int
    reason: str


@final
class ProblemPage(TypedDict):
    data: list[Problem]
    next_cursor: str | None


@final
class Progress(TypedDict):
    count: int
    """The deliveries that this request queued"""
    skipped: int
    """Those that the filter passed over"""
    next_cursor: str | None
    """Unless null, more is left: repeat the request with this as `cursor`"""


@final
class PublishedEvent(TypedDict):
    id: str
    """For a repeated `key`, the id of the first event"""
    type: str
    subject: str


@final
class PublishedEvents(TypedDict):
    data: list[PublishedEvent]


@final
class PulledPage(TypedDict):
    data: list[DeliveredEvent]
    cursor: int
    """Put this as the cursor to acknowledge the page"""


@final
class Rank(TypedDict):
    rank: list[str | bool | int]
    """The field's values, best first"""


@final
class RankInput(TypedDict):
    rank: list[str | bool | int]
    """The field's values, best first"""


@final
class RecreatedContact(TypedDict):
    first_name: str | None
    last_name: str | None
    emails: list[str]
    phones: list[str]
    job_title: str | None
    birth_date: str | None
    address: Address | None
    organizations: list[Membership]
    tags: list[str]
    external_ids: list[ExternalId]
    email_opt_out: bool
    custom: dict[str, Any]


@final
class RecreatedOrganization(TypedDict):
    name: str | None
    domains: list[str]
    phones: list[str]
    address: Address | None
    parent_id: str | None
    tags: list[str]
    external_ids: list[ExternalId]
    custom: dict[str, Any]


@final
class Recreation(TypedDict):
    id: str
    """The new record's"""
    kind: str
    absorbed_id: str
    survivor_id: str


@final
class RecreationApproval(TypedDict):
    kind: NotRequired[str | None]
    """Needed only if a `SOURCE:ID` fits both kinds"""
    absorbed_id: str
    fingerprint: str
    """The fingerprint that the person saw"""


@final
class RecreationPlan(TypedDict):
    kind: str
    absorbed_id: str
    merge_id: str
    survivor_id: str
    """The record that has the absorbed one's data today"""
    record: RecreatedContact | RecreatedOrganization
    """The new record's fields"""
    survivor_changes: list[FieldChange]
    """Here `absorbed_id` stands for the new record's id"""
    moves: dict[str, int]
    """The numbers of notes, tasks, members and child organizations that move"""
    cannot_bring_back: list[str]
    fingerprint: str


@final
class RecreationRequest(TypedDict):
    kind: NotRequired[str | None]
    """Needed only if a `SOURCE:ID` fits both kinds"""
    absorbed_id: str


@final
class Refresh(TypedDict):
    survivor_id: NotRequired[str | None]
    """Another of the plan's records, to be the survivor"""
    choices: NotRequired[dict[str, str] | None]
    """Replaces the plan's choices"""
    fingerprint: NotRequired[str | None]
    """Not needed, since refreshing approves nothing"""


@final
class Registration(TypedDict):
    type: str
    description: NotRequired[str]
    """(default: `\"\"`)"""
    schema: dict[str, Any]
    """The JSON Schema of the event's `data`, an object"""


@final
class Replay(TypedDict):
    since: NotRequired[str | None]
    until: NotRequired[str | None]
    """Now, if left out"""
    cursor: NotRequired[str | None]
    """The `next_cursor` of an unfinished answer"""
    statuses: NotRequired[list[Literal["pending", "retrying", "delivered", "dead", "failed", "skipped_filter"]] | None]
    """If left out: retrying, delivered, dead, failed"""


@final
class Rerouting(TypedDict):
    count: int


@final
class Rotation(TypedDict):
    revoke_previous: NotRequired[bool]
    """Ends every older secret or key now, after a leak (default: `false`)"""


@final
class SampleRow(TypedDict):
    """The fields that a row fills. A note's or a task's row has its own instead"""

    line: int
    id: NotRequired[str]
    """The source's id"""
    organization: NotRequired[str]
    first_name: NotRequired[str | None]
    last_name: NotRequired[str | None]
    emails: NotRequired[list[str]]
    phones: NotRequired[list[str]]
    job_title: NotRequired[str | None]
    birth_date: NotRequired[str | None]
    address: NotRequired[PartialAddress | None]
    organizations: NotRequired[list[Membership]]
    tags: NotRequired[list[str]]
    external_ids: NotRequired[list[ExternalId]]
    email_opt_out: NotRequired[bool]
    custom: NotRequired[dict[str, Any]]
    name: NotRequired[str | None]
    domains: NotRequired[list[str]]
    parent_id: NotRequired[str | None]


@final
class Scan(TypedDict):
    id: str
    kind: str
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: float | Decimal
    """From 0 to 1"""
    changes_only: bool
    """It becomes false if a full scan turns out to be needed, or quicker"""
    records: int | None
    """How many were scanned"""
    groups: int | None
    """How many were found among those, and the records like them"""
    failure: str | None
    created_at: str
    finished_at: str | None


@final
class ScanPage(TypedDict):
    data: list[Scan]
    next_cursor: str | None


@final
class ScanRequest(TypedDict):
    kind: NotRequired[str]
    """(default: `\"contact\"`)"""
    changes_only: NotRequired[bool]
    """Check only the records written since the last scan (default: `false`)"""


@final
class Sheet(TypedDict):
    kind: str | None
    """Null if the ids do not tell"""
    groups: list[SheetGroup]
    """Those in which something is to be merged or kept apart"""
    undecided: int
    """The number of other groups"""


@final
class SheetGroup(TypedDict):
    group: str
    rows: list[SheetRow]


@final
class SheetGroupInput(TypedDict):
    group: str
    rows: list[SheetRowInput]


@final
class SheetRow(TypedDict):
    line: int
    id: str
    decision: Literal["keep", "merge", "apart"] | None
    checksum: str | None
    """A row that was added by hand has none, and its record is taken as it is today"""


@final
class SheetRowInput(TypedDict):
    line: int
    id: str
    decision: NotRequired[Literal["keep", "merge", "apart"] | None]
    checksum: NotRequired[str | None]
    """A row that was added by hand has none, and its record is taken as it is today"""


@final
class Step(TypedDict):
    name: Literal["verify", "accept", "apply", "record"]
    status: Literal["queued", "running", "succeeded", "failed"]


@final
class SubjectErasure(TypedDict):
    count: int
    """The events that were blanked, and the invalid ones that were deleted"""


@final
class SubjectToErase(TypedDict):
    subject: str
    """The id of what the event is about. It is never erased, so it should not be personal data"""


@final
class Subscription(TypedDict):
    id: str
    installation_id: str
    connection_id: str
    event_type: str
    filter: Filter | None
    """Always null for an integration's key"""
    status: Literal["active", "paused", "paused_by_failures"]
    flowing: bool
    """It is active, its installation is enabled and its connection is connected"""
    obstacle: Literal["connection_disconnected", "type_not_accepted", "installation_suspended"] | None
    """Why it can neither send nor be resumed, whatever its status"""
    retrying: bool
    """It is flowing, and has deliveries that failed and will be tried again"""
    consecutive_dead: int
    missed: int
    """Its dead and failed deliveries, and the changes made while it was stopped, unless waived. Counting those
    that can still be sent stops at 10,000
    """
    missed_expired: int
    """The part of `missed` that was older than the retention, and is gone"""
    version: int
    created_at: str
    updated_at: str


@final
class SubscriptionEdit(TypedDict):
    version: int
    """The edit is refused unless this is current"""
    status: NotRequired[Literal["active", "paused"]]
    filter: NotRequired[Filter | None]


@final
class SubscriptionPage(TypedDict):
    data: list[Subscription]
    next_cursor: str | None


@final
class SyncCounts(TypedDict):
    ids_removed: int
    """The source's ids that the file no longer has"""
    records_gone: int
    """Left with none of them, and tagged `gone-from-SOURCE`"""
    values_cleared: int
    """Removed with no other value in their place"""


@final
class TableColumn(TypedDict):
    table: str
    column: str


@final
class TableReference(TypedDict):
    table: str
    columns: list[str]
    only_where: str | None
    indexed: bool
    """If not, each merge reads the whole of that table"""


@final
class Task(TypedDict):
    id: str
    record_id: str
    created_by: str
    created_by_name: str | None
    """The name of that key"""
    created_at: str
    title: str
    due_on: str | None
    done: bool


@final
class TaskEdit(TypedDict):
    title: NotRequired[str]
    due_on: NotRequired[str | None]
    done: NotRequired[bool]


@final
class TaskFields(TypedDict):
    title: str
    due_on: NotRequired[str | None]
    done: NotRequired[bool]
    """(default: `false`)"""


@final
class TaskPage(TypedDict):
    data: list[Task]
    next_cursor: str | None


@final
class TestData(TypedDict):
    id: str
    """The connection's"""
    version: int


@final
class TestEvent(TypedDict):
    """Someone tested the connection"""

    type: Literal["onefold.test"]
    timestamp: str
    """The time of the change"""
    data: TestData


@final
class TestEventResult(TypedDict):
    number: int
    """From 1, and from 1 again after a retry or replay"""
    started_at: str
    duration_ms: int
    status: int | None
    """The HTTP status, if there was an answer"""
    error: str | None
    """The class of the error, or null if the destination acknowledged"""
    response: str
    """The first 4 KiB of the answer, or what went wrong when there was none"""
    id: str
    """The `webhook-id` that was sent"""
    delivered: bool


@final
class TextPage(TypedDict):
    """Part of a file. Join the `content` of each page, in order."""

    content: str
    next_cursor: str | None
    rows: int
    """In this page"""
    total: int | None
    """The rows in all pages. Only in an export's first, if asked for"""


@final
class Threshold(TypedDict):
    min_score: float | Decimal
    groups: int
    """How many merges there would be"""
    removed: int
    """How many records they would absorb"""


@final
class ThresholdPage(TypedDict):
    data: list[Threshold]
    next_cursor: str | None


@final
class Totals(TypedDict):
    plans: int
    """Discarded plans count nowhere"""
    absorbed: int
    """The records that the plans absorb. A blocked plan absorbs none"""
    removed: int
    """Those of them that have been absorbed so far"""
    conflicts: int
    """In the plans that are not blocked"""
    moved_rows: int
    """In the plans that are not blocked"""
    blocked: int
    """Plans with a blocker, which the batch leaves out"""
    waiting: int
    succeeded: int
    failed: int
    left: int
    """Plans that are neither executed nor waiting: what replanning would take up"""
    dismissals: int
    """Pairs that a review sheet says are not duplicates"""
    dismissals_left: int
    """Those that take effect when the batch is executed"""


@final
class TrialResult(TypedDict):
    data: list[TriedEvent]
    """Up to 20 of the latest routed events, newest first"""


@final
class TriedEvent(TypedDict):
    event_id: str
    record_id: str
    occurred_at: str
    outcome: Literal["sent", "skipped_filter", "no_accepted_change"]
    """`no_accepted_change` is an update of other fields than those accepted, which makes no delivery"""
    skip_reason: str | None
    """For `skipped_filter`: the condition that was false or unknown"""
    event: Event
    """With only the accepted fields"""


@final
class ValueChange(TypedDict):
    field: str
    before: Any
    after: Any


@final
class Waiver(TypedDict):
    count: int
    """The missed changes that this request waived"""
    next_cursor: str | None
    """Unless null, more is left: repeat the request with this as `cursor`"""


@final
class Workspace(TypedDict):
    id: str
    name: str
    default_country: str | None
    created_at: str


@final
class WorkspaceEdit(TypedDict):
    name: NotRequired[str]
    default_country: NotRequired[str | None]
    """Where phone numbers with no country code are, such as NO"""


AdoptedRow: TypeAlias = dict[str, Any]
"""A row of an adopted table. It has each visible column besides"""

FieldError: TypeAlias = dict[str, Any]

MatchingRules: TypeAlias = dict[str, KindRules]
"""Fields are named as in `custom.Tax ID` or `address.country`. An adopted table's stand under its kind."""

MatchingRulesInput: TypeAlias = dict[str, KindRulesInput]
"""Fields are named as in `custom.Tax ID` or `address.country`. An adopted table's stand under its kind."""

ProblemDocument: TypeAlias = dict[str, Any]

Role: TypeAlias = Literal["admin", "operator", "editor", "reader", "pull", "integration"]

Rules: TypeAlias = dict[
    str, dict[str, Literal["survivor", "newest", "oldest", "longest"] | Rank] | dict[str, list[str]] | None
]
"""For a field such as `job_title` or `custom.tier`, whose value wins. Blanks never do.

The rules of an adopted table stand under the name of its kind.
"""

RulesInput: TypeAlias = dict[
    str, dict[str, Literal["survivor", "newest", "oldest", "longest"] | RankInput] | dict[str, list[str]] | None
]
"""For a field such as `job_title` or `custom.tier`, whose value wins. Blanks never do.

The rules of an adopted table stand under the name of its kind.
"""

Schedule: TypeAlias = dict[str, int | None]
"""For each kind, the minutes between scans of its changes, or null for none."""

ScheduleInput: TypeAlias = dict[str, int | None]
"""For each kind, the minutes between scans of its changes, or null for none."""

Status: TypeAlias = Literal[
    "draft", "previewing", "previewed", "running", "succeeded", "failed", "cancelled", "expired"
]

TableRow: TypeAlias = dict[str, Any]
"""It has each visible column besides."""

DeliveredEvent: TypeAlias = (
    DeliveredContactCreated
    | DeliveredContactUpdated
    | DeliveredContactDeleted
    | DeliveredContactMerged
    | DeliveredOrganizationCreated
    | DeliveredOrganizationUpdated
    | DeliveredOrganizationDeleted
    | DeliveredOrganizationMerged
    | DeliveredTest
)

Event: TypeAlias = (
    ContactCreatedEvent
    | ContactUpdatedEvent
    | ContactDeletedEvent
    | ContactMergedEvent
    | OrganizationCreatedEvent
    | OrganizationUpdatedEvent
    | OrganizationDeletedEvent
    | OrganizationMergedEvent
    | TestEvent
)

Filter: TypeAlias = FieldFilter | ChangedFilter | DuringFilter | AllFilter | AnyFilter | NotFilter
"""Only an event for which it is true is delivered"""
