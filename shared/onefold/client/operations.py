"""A method for each endpoint.

`./run client` writes this file from the OpenAPI document. Do not edit it.
"""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from onefold.client.transport import Transport, fill

if TYPE_CHECKING:
    from onefold.client import types


class Operations(Transport):
    def create_connection(
        self, body: types.NewConnection, *, idempotency_key: str | None = None
    ) -> types.ConnectionWithCredential:
        """A webhook's secret, or a pull connection's key, is shown once.

        Roles: admin.
        """
        return self.request("POST", "/v1/connections", body, idempotency_key=idempotency_key)

    def list_connections(
        self,
        *,
        cursor: str | None = None,
        installation_id: str | None = None,
        kind: Literal["webhook", "pull", "sqs", "eventbridge"] | None = None,
        status: Literal["connected", "disconnected"] | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Connection]:
        """Roles: admin, editor, integration, operator, reader."""
        return self.items(
            "/v1/connections", cursor=cursor, installation_id=installation_id, kind=kind, status=status, limit=page_size
        )

    def get_connection(self, id: str) -> types.Connection:
        """Roles: admin, editor, integration, operator, reader."""
        return self.request("GET", fill("/v1/connections/{}", id))

    def edit_connection(self, id: str, body: types.ConnectionEdit) -> types.Connection:
        """Roles: admin."""
        return self.request("PATCH", fill("/v1/connections/{}", id), body)

    def disconnect(self, id: str) -> None:
        """Its subscriptions make no more deliveries, and the waiting ones fail.

        Roles: admin.
        """
        self.request("DELETE", fill("/v1/connections/{}", id))

    def rotate_secret(
        self, id: str, body: types.Rotation | None = None, *, idempotency_key: str | None = None
    ) -> types.ConnectionWithCredential:
        """A webhook is signed with both secrets for 24 hours. A pull key works until the rotation after this one.

        Roles: admin, integration.
        """
        return self.request("POST", fill("/v1/connections/{}/rotate-secret", id), body, idempotency_key=idempotency_key)

    def retry_connection(self, id: str, *, idempotency_key: str | None = None) -> types.Connection:
        """Ends the connection's backoff, so that what waits is sent now.

        Roles: admin, operator.
        """
        return self.request("POST", fill("/v1/connections/{}/retry", id), idempotency_key=idempotency_key)

    def send_test_event(self, id: str, *, idempotency_key: str | None = None) -> types.TestEventResult:
        """Sends an `onefold.test` event now, and shows what the destination answered.

        Roles: admin, integration.
        """
        return self.request("POST", fill("/v1/connections/{}/test", id), idempotency_key=idempotency_key)

    def pull_deliveries(self, id: str, *, limit: int | None = None) -> types.PulledPage:
        """The deliveries after the cursor, in order. Reading acknowledges nothing.

        Roles: admin, pull.
        """
        return self.request("GET", fill("/v1/connections/{}/pull", id), query={"limit": limit})

    def move_cursor(self, id: str, body: types.Cursor) -> types.Acknowledgement:
        """Marks the deliveries up to the cursor as delivered.

        Roles: admin, pull.
        """
        return self.request("PUT", fill("/v1/connections/{}/cursor", id), body)

    def list_deliveries(
        self,
        *,
        cursor: str | None = None,
        subscription_id: str | None = None,
        connection_id: str | None = None,
        installation_id: str | None = None,
        record_id: str | None = None,
        status: Literal["pending", "retrying", "delivered", "dead", "failed", "skipped_filter"] | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Delivery]:
        """Newest first.

        Roles: admin, editor, integration, operator, reader.
        """
        return self.items(
            "/v1/deliveries",
            cursor=cursor,
            subscription_id=subscription_id,
            connection_id=connection_id,
            installation_id=installation_id,
            record_id=record_id,
            status=status,
            limit=page_size,
        )

    def get_delivery(self, id: str) -> types.DeliveryWithEvent:
        """Roles: admin, editor, integration, operator, reader."""
        return self.request("GET", fill("/v1/deliveries/{}", id))

    def list_attempts(self, id: str, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Attempt]:
        """Oldest first.

        Roles: admin, editor, integration, operator, reader.
        """
        return self.items(fill("/v1/deliveries/{}/attempts", id), cursor=cursor, limit=page_size)

    def retry_delivery(self, id: str, *, idempotency_key: str | None = None) -> types.DeliveryWithEvent:
        """Sends it again now, with a fresh schedule of attempts.

        Roles: admin, integration, operator.
        """
        return self.request("POST", fill("/v1/deliveries/{}/retry", id), idempotency_key=idempotency_key)

    def list_attention(
        self,
        *,
        cursor: str | None = None,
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
        | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Item]:
        """What a person should act on.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/attention", cursor=cursor, kind=kind, limit=page_size)

    def route_events_again(self, *, idempotency_key: str | None = None) -> types.Rerouting:
        """Routes again the events that were set aside.

        Roles: admin, operator.
        """
        return self.request("POST", "/v1/unroutable-events/retry", idempotency_key=idempotency_key)

    def start_scan(self, body: types.ScanRequest | None = None, *, idempotency_key: str | None = None) -> types.Scan:
        """Its groups replace those of the last scan of that kind, or those of the changed records. A scan never
        merges.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/duplicate-scans", body, idempotency_key=idempotency_key)

    def list_scans(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Scan]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/duplicate-scans", cursor=cursor, limit=page_size)

    def get_scan(self, id: str) -> types.Scan:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/duplicate-scans/{}", id))

    def get_scan_schedule(self) -> types.Schedule:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", "/v1/duplicate-schedule")

    def set_scan_schedule(self, body: types.ScheduleInput) -> types.Schedule:
        """A kind that is left out keeps its interval.

        Roles: admin, editor.
        """
        return self.request("PUT", "/v1/duplicate-schedule", body)

    def get_matching_rules(self) -> types.MatchingRules:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", "/v1/matching-rules")

    def set_matching_rules(self, body: types.MatchingRulesInput) -> types.MatchingRules:
        """A kind that is left out keeps its rules. One whose rules change loses its groups, and is scanned again.

        Roles: admin.
        """
        return self.request("PUT", "/v1/matching-rules", body)

    def list_thresholds(self, *, kind: str | None = None) -> Iterator[types.Threshold]:
        """How many records merging would remove, at each of several values of `min_score`.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/duplicate-thresholds", kind=kind, limit=None)

    def list_duplicate_groups(
        self,
        *,
        cursor: str | None = None,
        kind: str | None = None,
        min_score: float | Decimal | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.ListedGroup]:
        """What the scans found, the likeliest first, less what has been merged, deleted or dismissed since.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/duplicates", cursor=cursor, kind=kind, min_score=min_score, limit=page_size)

    def get_duplicate_group(self, id: str) -> types.ListedGroup:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/duplicates/{}", id))

    def dismiss_duplicate_group(
        self, id: str, body: types.GroupsDismissal | None = None, *, idempotency_key: str | None = None
    ) -> types.NotDuplicatePage:
        """Says that the group, or some of its members, are not duplicates. This outlasts later scans and merges.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/duplicates/{}/dismiss", id), body, idempotency_key=idempotency_key)

    def mark_not_duplicates(
        self, body: types.DistinctRecords, *, idempotency_key: str | None = None
    ) -> types.NotDuplicatePage:
        """For records that need not be in a group. Each pair is remembered, and makes its earlier plans stale.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/not-duplicates", body, idempotency_key=idempotency_key)

    def list_not_duplicates(
        self, *, cursor: str | None = None, kind: str | None = None, record_id: str | None = None, page_size: int = 1000
    ) -> Iterator[types.ListedPair]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/not-duplicates", cursor=cursor, kind=kind, record_id=record_id, limit=page_size)

    def forget_not_duplicate(self, id: str) -> None:
        """The next full scan may group the two again.

        Roles: admin, editor.
        """
        self.request("DELETE", fill("/v1/not-duplicates/{}", id))

    def check_contact(
        self, body: types.ContactFields | None = None, *, idempotency_key: str | None = None
    ) -> types.MatchPage:
        """The likely duplicates of a record that is not saved, and that this does not save.

        Roles: admin, editor, operator, reader.
        """
        return self.request("POST", "/v1/contacts/check", body, idempotency_key=idempotency_key)

    def list_contact_duplicates(self, id: str) -> Iterator[types.Match]:
        """The likely duplicates of this record, found now and with no scan.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/contacts/{}/duplicates", id), limit=None)

    def check_organization(
        self, body: types.OrganizationFields | None = None, *, idempotency_key: str | None = None
    ) -> types.MatchPage:
        """The likely duplicates of a record that is not saved, and that this does not save.

        Roles: admin, editor, operator, reader.
        """
        return self.request("POST", "/v1/organizations/check", body, idempotency_key=idempotency_key)

    def list_organization_duplicates(self, id: str) -> Iterator[types.Match]:
        """The likely duplicates of this record, found now and with no scan.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/organizations/{}/duplicates", id), limit=None)

    def list_event_types(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.EventType]:
        """Each type, with the JSON Schema of its `data`.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/event-types", cursor=cursor, limit=page_size)

    def register_event_type(self, body: types.Registration, *, idempotency_key: str | None = None) -> types.EventType:
        """Registering a type again changes it. Its schema may only gain optional fields.

        Roles: admin.
        """
        return self.request("POST", "/v1/event-types", body, idempotency_key=idempotency_key)

    def get_event_type(self, type: str) -> types.EventType:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/event-types/{}", type))

    def remove_event_type(self, type: str) -> None:
        """No manifest may declare it, and none of its events may still be kept.

        Roles: admin.
        """
        self.request("DELETE", fill("/v1/event-types/{}", type))

    def publish_event(self, body: types.NewEvent, *, idempotency_key: str | None = None) -> types.PublishedEvent:
        """Roles: admin, editor."""
        return self.request("POST", "/v1/events", body, idempotency_key=idempotency_key)

    def publish_events(self, body: types.NewEvents, *, idempotency_key: str | None = None) -> types.PublishedEvents:
        """Publishes all of them, in their order, or none.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/events/batch", body, idempotency_key=idempotency_key)

    def erase_subject(self, body: types.SubjectToErase, *, idempotency_key: str | None = None) -> types.SubjectErasure:
        """Blanks the data of your own events about this subject. Waiting deliveries still go out, blanked.

        Roles: admin.
        """
        return self.request("POST", "/v1/events/erase", body, idempotency_key=idempotency_key)

    def get_invalid_event(self, id: str) -> types.InvalidEvent:
        """An event from SQL that broke its schema. Attention lists them.

        Roles: admin, editor, operator, reader.
        """
        return self.request("GET", fill("/v1/invalid-events/{}", id))

    def dismiss_invalid_event(self, id: str) -> None:
        """Roles: admin, operator."""
        self.request("DELETE", fill("/v1/invalid-events/{}", id))

    def dismiss_invalid_events(
        self, body: types.InvalidEventsDismissal, *, idempotency_key: str | None = None
    ) -> types.Dismissed:
        """Dismisses all those of one type.

        Roles: admin, operator.
        """
        return self.request("POST", "/v1/invalid-events/dismiss", body, idempotency_key=idempotency_key)

    def create_import(self, body: types.NewImport, *, idempotency_key: str | None = None) -> types.Import:
        """Next upload the file's parts, then preview or run it.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/imports", body, idempotency_key=idempotency_key)

    def list_imports(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Import]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/imports", cursor=cursor, limit=page_size)

    def upload_import_part(self, id: str, number: str, body: bytes) -> None:
        """Parts count from 1, and each but the last is `part_size` bytes. Send `Content-Type:
        application/octet-stream`.

        Roles: admin, editor.
        """
        self.request("PUT", fill("/v1/imports/{}/parts/{}", id, number), body)

    def get_import(self, id: str) -> types.Import:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/imports/{}", id))

    def edit_import(self, id: str, body: types.ImportEdit) -> types.Import:
        """Corrects the mapping or another option, and returns the import to `draft`.

        Roles: admin, editor.
        """
        return self.request("PATCH", fill("/v1/imports/{}", id), body)

    def delete_import(self, id: str) -> None:
        """Deletes the file and its rejects. The records that it made stay.

        Roles: admin, editor.
        """
        self.request("DELETE", fill("/v1/imports/{}", id))

    def preview_import(self, id: str, *, idempotency_key: str | None = None) -> types.Import:
        """Works out the layout, samples, counts and problems that a run would give, and changes no record.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/imports/{}/preview", id), idempotency_key=idempotency_key)

    def run_import(self, id: str, *, idempotency_key: str | None = None) -> types.Import:
        """A failed or cancelled import can be run again, and doubles no row.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/imports/{}/run", id), idempotency_key=idempotency_key)

    def cancel_import(self, id: str, *, idempotency_key: str | None = None) -> types.Import:
        """The rows already imported stay.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/imports/{}/cancel", id), idempotency_key=idempotency_key)

    def list_import_warnings(
        self, id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Problem]:
        """The first 10,000, in the order of the file.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/imports/{}/warnings", id), cursor=cursor, limit=page_size)

    def list_import_rejects(
        self, id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Problem]:
        """In the order of the file.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/imports/{}/rejects", id), cursor=cursor, limit=page_size)

    def get_import_rejects_file(
        self, id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.TextPage]:
        """The rejected rows as CSV, with line and reason, ready to be corrected and imported.

        Roles: admin, editor, operator, reader.
        """
        return self.pages(fill("/v1/imports/{}/rejects-file", id), cursor=cursor, limit=page_size)

    def export_records(
        self,
        *,
        cursor: str | None = None,
        kind: Literal["contact", "organization", "note", "task"] | None = None,
        format: Literal["csv", "jsonl"] | None = None,
        flat: bool | None = None,
        id_map: bool | None = None,
        source: str | None = None,
        total: bool | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.TextPage]:
        """Every record, note or task as CSV or JSON Lines, oldest first; or a source's merged ids.

        Roles: admin, editor, operator, reader.
        """
        return self.pages(
            "/v1/export",
            cursor=cursor,
            kind=kind,
            format=format,
            flat=flat,
            id_map=id_map,
            source=source,
            total=total,
            limit=page_size,
        )

    def create_integration(self, body: types.Manifest, *, idempotency_key: str | None = None) -> types.Integration:
        """Roles: admin."""
        return self.request("POST", "/v1/integrations", body, idempotency_key=idempotency_key)

    def list_integrations(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Integration]:
        """Roles: admin, editor, operator, reader."""
        return self.items("/v1/integrations", cursor=cursor, limit=page_size)

    def get_integration(self, id: str) -> types.Integration:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/integrations/{}", id))

    def edit_integration(self, id: str, body: types.ManifestEdit) -> types.Integration:
        """A type that is added is not sent until an installation accepts it.

        Roles: admin.
        """
        return self.request("PATCH", fill("/v1/integrations/{}", id), body)

    def remove_integration(self, id: str) -> None:
        """It must not be installed.

        Roles: admin.
        """
        self.request("DELETE", fill("/v1/integrations/{}", id))

    def create_installation(
        self, body: types.NewInstallation, *, idempotency_key: str | None = None
    ) -> types.Installation:
        """Roles: admin."""
        return self.request("POST", "/v1/installations", body, idempotency_key=idempotency_key)

    def list_installations(
        self,
        *,
        cursor: str | None = None,
        integration_id: str | None = None,
        status: Literal["enabled", "suspended"] | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Installation]:
        """Roles: admin, editor, operator, reader."""
        return self.items(
            "/v1/installations", cursor=cursor, integration_id=integration_id, status=status, limit=page_size
        )

    def get_installation(self, id: str) -> types.Installation:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/installations/{}", id))

    def edit_installation(self, id: str, body: types.InstallationEdit) -> types.Installation:
        """Accepts or withdraws types, suspends or resumes. Withdrawing a type fails its waiting deliveries.

        Roles: admin.
        """
        return self.request("PATCH", fill("/v1/installations/{}", id), body)

    def uninstall(self, id: str) -> None:
        """Every connection must be disconnected first. Its subscriptions are removed, and their deliveries stay.

        Roles: admin.
        """
        self.request("DELETE", fill("/v1/installations/{}", id))

    def list_installation_history(
        self, id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.AuditEntry]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/installations/{}/history", id), cursor=cursor, limit=page_size)

    def create_merge_plan(self, body: types.PlanRequest, *, idempotency_key: str | None = None) -> types.Plan:
        """Shows what the merge would do, and changes no record.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/merge-plans", body, idempotency_key=idempotency_key)

    def list_merge_plans(
        self,
        *,
        cursor: str | None = None,
        status: Literal["draft", "approved", "executing", "executed", "discarded"] | None = None,
        batch_id: str | None = None,
        blocked: bool | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Plan]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items(
            "/v1/merge-plans", cursor=cursor, status=status, batch_id=batch_id, blocked=blocked, limit=page_size
        )

    def get_merge_plan(self, id: str) -> types.Plan:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/merge-plans/{}", id))

    def approve_merge_plan(self, id: str, body: types.Approval, *, idempotency_key: str | None = None) -> types.Plan:
        """Roles: admin, editor."""
        return self.request("POST", fill("/v1/merge-plans/{}/approve", id), body, idempotency_key=idempotency_key)

    def execute_merge_plan(self, id: str, body: types.Approval, *, idempotency_key: str | None = None) -> types.Merge:
        """Approves a draft in the same step. A plan that is executing or executed answers with that attempt.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/merge-plans/{}/execute", id), body, idempotency_key=idempotency_key)

    def refresh_merge_plan(
        self, id: str, body: types.Refresh | None = None, *, idempotency_key: str | None = None
    ) -> types.Plan:
        """Plans again from today's records, and returns the plan to `draft`.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/merge-plans/{}/refresh", id), body, idempotency_key=idempotency_key)

    def discard_merge_plan(self, id: str, *, idempotency_key: str | None = None) -> types.Plan:
        """Roles: admin, editor."""
        return self.request("POST", fill("/v1/merge-plans/{}/discard", id), idempotency_key=idempotency_key)

    def list_merges(
        self,
        *,
        cursor: str | None = None,
        status: Literal["queued", "running", "succeeded", "failed"] | None = None,
        plan_id: str | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Merge]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/merges", cursor=cursor, status=status, plan_id=plan_id, limit=page_size)

    def get_merge(self, id: str) -> types.Merge:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/merges/{}", id))

    def create_merge_batch(self, body: types.BatchRequest, *, idempotency_key: str | None = None) -> types.Batch:
        """Plans each group. No record may be in two.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/merge-batches", body, idempotency_key=idempotency_key)

    def list_merge_batches(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.BatchSummary]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/merge-batches", cursor=cursor, limit=page_size)

    def get_merge_batch(self, id: str) -> types.Batch:
        """For its plans, list the merge plans with `batch_id`.

        Roles: admin, editor, operator, reader.
        """
        return self.request("GET", fill("/v1/merge-batches/{}", id))

    def add_to_merge_batch(self, id: str, body: types.Groups, *, idempotency_key: str | None = None) -> types.Batch:
        """Roles: admin, editor."""
        return self.request("POST", fill("/v1/merge-batches/{}/groups", id), body, idempotency_key=idempotency_key)

    def execute_merge_batch(self, id: str, body: types.Approval, *, idempotency_key: str | None = None) -> types.Batch:
        """One approval binds the fingerprint of each plan. Blocked plans are left out.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/merge-batches/{}/execute", id), body, idempotency_key=idempotency_key)

    def cancel_merge_batch(self, id: str, *, idempotency_key: str | None = None) -> types.Batch:
        """Takes effect between two merges.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/merge-batches/{}/cancel", id), idempotency_key=idempotency_key)

    def replan_merge_batch(self, id: str, *, idempotency_key: str | None = None) -> types.Batch:
        """Refreshes the plans that are left, and returns the batch to `draft`.

        Roles: admin, editor.
        """
        return self.request("POST", fill("/v1/merge-batches/{}/replan", id), idempotency_key=idempotency_key)

    def get_survivorship_rules(self) -> types.Rules:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", "/v1/survivorship-rules")

    def set_survivorship_rules(self, body: types.RulesInput) -> types.Rules:
        """Replaces the rules of each kind that is given.

        Roles: admin.
        """
        return self.request("PUT", "/v1/survivorship-rules", body)

    def erase_contact(self, id: str, *, idempotency_key: str | None = None) -> types.Erasure:
        """Deletes the contact, removes its personal data and that of all it absorbed from every copy, and says so.

        Subscribers get `contact.deleted` with `erased`, also for a contact that was deleted earlier.
        The workspace's uploaded import files are deleted. Once it has answered, no request with the erased data
        starts.

        Roles: admin.
        """
        return self.request("POST", fill("/v1/contacts/{}/erase", id), idempotency_key=idempotency_key)

    def create_contact(self, body: types.ContactFields, *, idempotency_key: str | None = None) -> types.Contact:
        """Roles: admin, editor."""
        return self.request("POST", "/v1/contacts", body, idempotency_key=idempotency_key)

    def list_contacts(
        self,
        *,
        cursor: str | None = None,
        q: str | None = None,
        sort: Literal["created", "-created", "name", "-name", "updated", "-updated"] | None = None,
        total: bool | None = None,
        source: str | None = None,
        external_id: str | None = None,
        email: str | None = None,
        organization_id: str | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Contact]:
        """Oldest first, unless `sort` says otherwise.

        Roles: admin, editor, operator, reader.
        """
        return self.items(
            "/v1/contacts",
            cursor=cursor,
            q=q,
            sort=sort,
            total=total,
            source=source,
            external_id=external_id,
            email=email,
            organization_id=organization_id,
            limit=page_size,
        )

    def create_contacts(
        self, body: types.ContactFieldsBatch, *, idempotency_key: str | None = None
    ) -> types.ContactBatch:
        """All or nothing.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/contacts/batch", body, idempotency_key=idempotency_key)

    def get_contact(self, id: str) -> types.Contact:
        """An absorbed id answers with its survivor.

        Roles: admin, editor, operator, reader.
        """
        return self.request("GET", fill("/v1/contacts/{}", id))

    def edit_contact(self, id: str, body: types.ContactEdit) -> types.Contact:
        """Through an absorbed id, this needs the survivor's `version`.

        Roles: admin, editor.
        """
        return self.request("PATCH", fill("/v1/contacts/{}", id), body)

    def delete_contact(self, id: str) -> None:
        """Refused for an absorbed id, a record on hold, and a record that one of your own tables points at.

        Roles: admin, editor.
        """
        self.request("DELETE", fill("/v1/contacts/{}", id))

    def list_contact_history(
        self, id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.AuditEntry]:
        """Newest first, with the history of every record that this one absorbed.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/contacts/{}/history", id), cursor=cursor, limit=page_size)

    def get_contact_aliases(self, id: str) -> types.Aliases:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/contacts/{}/aliases", id))

    def add_contact_note(
        self, record_id: str, body: types.NoteFields, *, idempotency_key: str | None = None
    ) -> types.Note:
        """Roles: admin, editor."""
        return self.request("POST", fill("/v1/contacts/{}/notes", record_id), body, idempotency_key=idempotency_key)

    def list_contact_notes(
        self, record_id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Note]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/contacts/{}/notes", record_id), cursor=cursor, limit=page_size)

    def get_contact_note(self, record_id: str, id: str) -> types.Note:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/contacts/{}/notes/{}", record_id, id))

    def remove_contact_note(self, record_id: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/contacts/{}/notes/{}", record_id, id))

    def edit_contact_note(self, record_id: str, id: str, body: types.NoteFields) -> types.Note:
        """Roles: admin, editor."""
        return self.request("PATCH", fill("/v1/contacts/{}/notes/{}", record_id, id), body)

    def add_contact_task(
        self, record_id: str, body: types.TaskFields, *, idempotency_key: str | None = None
    ) -> types.Task:
        """Roles: admin, editor."""
        return self.request("POST", fill("/v1/contacts/{}/tasks", record_id), body, idempotency_key=idempotency_key)

    def list_contact_tasks(
        self, record_id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Task]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/contacts/{}/tasks", record_id), cursor=cursor, limit=page_size)

    def get_contact_task(self, record_id: str, id: str) -> types.Task:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/contacts/{}/tasks/{}", record_id, id))

    def remove_contact_task(self, record_id: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/contacts/{}/tasks/{}", record_id, id))

    def edit_contact_task(self, record_id: str, id: str, body: types.TaskEdit) -> types.Task:
        """Roles: admin, editor."""
        return self.request("PATCH", fill("/v1/contacts/{}/tasks/{}", record_id, id), body)

    def add_contact_hold(
        self, record_id: str, body: types.HoldFields, *, idempotency_key: str | None = None
    ) -> types.Hold:
        """Roles: admin, editor."""
        return self.request("POST", fill("/v1/contacts/{}/holds", record_id), body, idempotency_key=idempotency_key)

    def list_contact_holds(
        self, record_id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Hold]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/contacts/{}/holds", record_id), cursor=cursor, limit=page_size)

    def get_contact_hold(self, record_id: str, id: str) -> types.Hold:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/contacts/{}/holds/{}", record_id, id))

    def remove_contact_hold(self, record_id: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/contacts/{}/holds/{}", record_id, id))

    def upsert_contact(self, body: types.ContactUpsert, *, idempotency_key: str | None = None) -> types.Contact:
        """Creates the record (201), or edits the one that has the source's id (200). Two at once make one record.

        Lists and `custom` keep what was added in Onefold or by other sources, and an opt-out is never cleared.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/contacts/upsert", body, idempotency_key=idempotency_key)

    def upsert_contacts(
        self, body: types.ContactUpsertBatch, *, idempotency_key: str | None = None
    ) -> types.ContactBatch:
        """In order, and all or nothing.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/contacts/batch-upsert", body, idempotency_key=idempotency_key)

    def create_organization(
        self, body: types.OrganizationFields, *, idempotency_key: str | None = None
    ) -> types.Organization:
        """Roles: admin, editor."""
        return self.request("POST", "/v1/organizations", body, idempotency_key=idempotency_key)

    def list_organizations(
        self,
        *,
        cursor: str | None = None,
        q: str | None = None,
        sort: Literal["created", "-created", "name", "-name", "updated", "-updated"] | None = None,
        total: bool | None = None,
        source: str | None = None,
        external_id: str | None = None,
        domain: str | None = None,
        parent_id: str | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Organization]:
        """Oldest first, unless `sort` says otherwise.

        Roles: admin, editor, operator, reader.
        """
        return self.items(
            "/v1/organizations",
            cursor=cursor,
            q=q,
            sort=sort,
            total=total,
            source=source,
            external_id=external_id,
            domain=domain,
            parent_id=parent_id,
            limit=page_size,
        )

    def create_organizations(
        self, body: types.OrganizationFieldsBatch, *, idempotency_key: str | None = None
    ) -> types.OrganizationBatch:
        """All or nothing.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/organizations/batch", body, idempotency_key=idempotency_key)

    def get_organization(self, id: str) -> types.Organization:
        """An absorbed id answers with its survivor.

        Roles: admin, editor, operator, reader.
        """
        return self.request("GET", fill("/v1/organizations/{}", id))

    def edit_organization(self, id: str, body: types.OrganizationEdit) -> types.Organization:
        """Through an absorbed id, this needs the survivor's `version`.

        Roles: admin, editor.
        """
        return self.request("PATCH", fill("/v1/organizations/{}", id), body)

    def delete_organization(self, id: str) -> None:
        """Refused for an absorbed id, a record on hold, and a record that one of your own tables points at.

        Roles: admin, editor.
        """
        self.request("DELETE", fill("/v1/organizations/{}", id))

    def list_organization_history(
        self, id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.AuditEntry]:
        """Newest first, with the history of every record that this one absorbed.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/organizations/{}/history", id), cursor=cursor, limit=page_size)

    def get_organization_aliases(self, id: str) -> types.Aliases:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/organizations/{}/aliases", id))

    def add_organization_note(
        self, record_id: str, body: types.NoteFields, *, idempotency_key: str | None = None
    ) -> types.Note:
        """Roles: admin, editor."""
        return self.request(
            "POST", fill("/v1/organizations/{}/notes", record_id), body, idempotency_key=idempotency_key
        )

    def list_organization_notes(
        self, record_id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Note]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/organizations/{}/notes", record_id), cursor=cursor, limit=page_size)

    def get_organization_note(self, record_id: str, id: str) -> types.Note:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/organizations/{}/notes/{}", record_id, id))

    def remove_organization_note(self, record_id: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/organizations/{}/notes/{}", record_id, id))

    def edit_organization_note(self, record_id: str, id: str, body: types.NoteFields) -> types.Note:
        """Roles: admin, editor."""
        return self.request("PATCH", fill("/v1/organizations/{}/notes/{}", record_id, id), body)

    def add_organization_task(
        self, record_id: str, body: types.TaskFields, *, idempotency_key: str | None = None
    ) -> types.Task:
        """Roles: admin, editor."""
        return self.request(
            "POST", fill("/v1/organizations/{}/tasks", record_id), body, idempotency_key=idempotency_key
        )

    def list_organization_tasks(
        self, record_id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Task]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/organizations/{}/tasks", record_id), cursor=cursor, limit=page_size)

    def get_organization_task(self, record_id: str, id: str) -> types.Task:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/organizations/{}/tasks/{}", record_id, id))

    def remove_organization_task(self, record_id: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/organizations/{}/tasks/{}", record_id, id))

    def edit_organization_task(self, record_id: str, id: str, body: types.TaskEdit) -> types.Task:
        """Roles: admin, editor."""
        return self.request("PATCH", fill("/v1/organizations/{}/tasks/{}", record_id, id), body)

    def add_organization_hold(
        self, record_id: str, body: types.HoldFields, *, idempotency_key: str | None = None
    ) -> types.Hold:
        """Roles: admin, editor."""
        return self.request(
            "POST", fill("/v1/organizations/{}/holds", record_id), body, idempotency_key=idempotency_key
        )

    def list_organization_holds(
        self, record_id: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Hold]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/organizations/{}/holds", record_id), cursor=cursor, limit=page_size)

    def get_organization_hold(self, record_id: str, id: str) -> types.Hold:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/organizations/{}/holds/{}", record_id, id))

    def remove_organization_hold(self, record_id: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/organizations/{}/holds/{}", record_id, id))

    def upsert_organization(
        self, body: types.OrganizationUpsert, *, idempotency_key: str | None = None
    ) -> types.Organization:
        """Creates the record (201), or edits the one that has the source's id (200). Two at once make one record.

        Lists and `custom` keep what was added in Onefold or by other sources, and an opt-out is never cleared.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/organizations/upsert", body, idempotency_key=idempotency_key)

    def upsert_organizations(
        self, body: types.OrganizationUpsertBatch, *, idempotency_key: str | None = None
    ) -> types.OrganizationBatch:
        """In order, and all or nothing.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/organizations/batch-upsert", body, idempotency_key=idempotency_key)

    def plan_recreation(
        self, body: types.RecreationRequest, *, idempotency_key: str | None = None
    ) -> types.RecreationPlan:
        """Shows the new record, what the survivor gives back, and what cannot come back. It changes and stores
        nothing.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/recreations/plan", body, idempotency_key=idempotency_key)

    def recreate_record(
        self, body: types.RecreationApproval, *, idempotency_key: str | None = None
    ) -> types.Recreation:
        """Does exactly what the plan with this fingerprint showed. The merge stays, and the old id stays an alias.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/recreations", body, idempotency_key=idempotency_key)

    def get_review_sheet(
        self,
        *,
        cursor: str | None = None,
        kind: str | None = None,
        min_score: float | Decimal | None = None,
        page_size: int = 500,
    ) -> Iterator[types.TextPage]:
        """The latest scan's groups as CSV, with a row for each record.

        Roles: admin, editor, operator, reader.
        """
        return self.pages("/v1/review-sheet", cursor=cursor, kind=kind, min_score=min_score, limit=page_size)

    def check_review_sheet(
        self,
        body: bytes,
        *,
        kind: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        idempotency_key: str | None = None,
    ) -> types.Sheet:
        """Reads the decisions in a saved sheet, or names the line of each mistake. The file may be in gzip.

        Roles: admin, editor, operator, reader.
        """
        return self.request(
            "POST",
            "/v1/review-sheet/check",
            body,
            query={"kind": kind, "encoding": encoding, "sheet": sheet},
            idempotency_key=idempotency_key,
        )

    def plan_review_sheet(self, body: types.Decisions, *, idempotency_key: str | None = None) -> types.PlannedSheet:
        """Adds these groups' merges and dismissals to a draft merge batch. Executing the batch carries out both.

        Roles: admin, editor.
        """
        return self.request("POST", "/v1/review-sheet/plan", body, idempotency_key=idempotency_key)

    def create_subscription(
        self, body: types.NewSubscription, *, idempotency_key: str | None = None
    ) -> types.Subscription:
        """Roles: admin."""
        return self.request("POST", "/v1/subscriptions", body, idempotency_key=idempotency_key)

    def list_subscriptions(
        self,
        *,
        cursor: str | None = None,
        installation_id: str | None = None,
        connection_id: str | None = None,
        event_type: str | None = None,
        status: Literal["active", "paused", "paused_by_failures"] | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.Subscription]:
        """Roles: admin, editor, integration, operator, reader."""
        return self.items(
            "/v1/subscriptions",
            cursor=cursor,
            installation_id=installation_id,
            connection_id=connection_id,
            event_type=event_type,
            status=status,
            limit=page_size,
        )

    def get_subscription(self, id: str) -> types.Subscription:
        """Roles: admin, editor, integration, operator, reader."""
        return self.request("GET", fill("/v1/subscriptions/{}", id))

    def edit_subscription(self, id: str, body: types.SubscriptionEdit) -> types.Subscription:
        """Pauses, resumes, or changes the filter.

        Roles: admin.
        """
        return self.request("PATCH", fill("/v1/subscriptions/{}", id), body)

    def remove_subscription(self, id: str) -> None:
        """Its waiting deliveries fail. Their records stay.

        Roles: admin.
        """
        self.request("DELETE", fill("/v1/subscriptions/{}", id))

    def try_filter(self, body: types.FilterTrial, *, idempotency_key: str | None = None) -> types.TrialResult:
        """Says which of the latest events of a type a filter would send to an installation. It stores and sends
        nothing.

        Roles: admin.
        """
        return self.request("POST", "/v1/filter-trials", body, idempotency_key=idempotency_key)

    def replay_deliveries(
        self, id: str, body: types.Replay | None = None, *, idempotency_key: str | None = None
    ) -> types.Progress:
        """Sends again the deliveries of the changes in a window of at most 30 days.

        Roles: admin, integration, operator.
        """
        return self.request("POST", fill("/v1/subscriptions/{}/replay", id), body, idempotency_key=idempotency_key)

    def backfill_deliveries(
        self, id: str, body: types.Backfill | None = None, *, idempotency_key: str | None = None
    ) -> types.Progress:
        """Delivers the changes in a window that the subscription missed or, with `snapshot`, every current record.

        Roles: admin.
        """
        return self.request("POST", fill("/v1/subscriptions/{}/backfill", id), body, idempotency_key=idempotency_key)

    def catch_up(
        self, id: str, body: types.Missed | None = None, *, idempotency_key: str | None = None
    ) -> types.CatchUp:
        """Sends all that it has missed: dead and failed deliveries, and the changes made while it was stopped.

        Roles: admin.
        """
        return self.request("POST", fill("/v1/subscriptions/{}/catch-up", id), body, idempotency_key=idempotency_key)

    def waive_missed(
        self, id: str, body: types.Missed | None = None, *, idempotency_key: str | None = None
    ) -> types.Waiver:
        """Takes all that it has missed out of attention, and sends nothing. A replay or a backfill still can.

        Roles: admin.
        """
        return self.request("POST", fill("/v1/subscriptions/{}/waive", id), body, idempotency_key=idempotency_key)

    def list_tables(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Adoption]:
        """By the name of their kind.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/tables", cursor=cursor, limit=page_size)

    def get_table(self, kind: str) -> types.Adoption:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/tables/{}", kind))

    def get_row(self, kind: str, key: str) -> types.TableRow:
        """An absorbed key answers with its survivor, unless a new row has it.

        Roles: admin, editor, operator, reader.
        """
        return self.request("GET", fill("/v1/tables/{}/rows/{}", kind, key))

    def list_row_history(
        self, kind: str, key: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.AuditEntry]:
        """What Onefold did to the row, and to every row that it absorbed. Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items(fill("/v1/tables/{}/rows/{}/history", kind, key), cursor=cursor, limit=page_size)

    def get_row_aliases(self, kind: str, key: str) -> types.Aliases:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/tables/{}/rows/{}/aliases", kind, key))

    def add_row_hold(
        self, kind: str, key: str, body: types.HoldFields, *, idempotency_key: str | None = None
    ) -> types.Hold:
        """It keeps Onefold from merging or erasing the row. The application can still change or delete it.

        Roles: admin, editor.
        """
        return self.request(
            "POST", fill("/v1/tables/{}/rows/{}/holds", kind, key), body, idempotency_key=idempotency_key
        )

    def list_row_holds(
        self, kind: str, key: str, *, cursor: str | None = None, page_size: int = 1000
    ) -> Iterator[types.Hold]:
        """Roles: admin, editor, operator, reader."""
        return self.items(fill("/v1/tables/{}/rows/{}/holds", kind, key), cursor=cursor, limit=page_size)

    def get_row_hold(self, kind: str, key: str, id: str) -> types.Hold:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/tables/{}/rows/{}/holds/{}", kind, key, id))

    def remove_row_hold(self, kind: str, key: str, id: str) -> None:
        """Roles: admin, editor."""
        self.request("DELETE", fill("/v1/tables/{}/rows/{}/holds/{}", kind, key, id))

    def erase_row(self, kind: str, key: str, *, idempotency_key: str | None = None) -> types.Erasure:
        """Removes the row's values, and those of the rows that it absorbed, from all that Onefold keeps.

        Deleting the row itself is the application's job. Once it has, subscribers get `deleted` with `erased`.

        Roles: admin.
        """
        return self.request("POST", fill("/v1/tables/{}/rows/{}/erase", kind, key), idempotency_key=idempotency_key)

    def dismiss_table_gap(self, id: str) -> None:
        """Takes a `table_gap` out of attention, once the integrations have been put right.

        Roles: admin, operator.
        """
        self.request("DELETE", fill("/v1/table-gaps/{}", id))

    def get_workspace(self) -> types.Workspace:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", "/v1/workspace")

    def edit_workspace(self, body: types.WorkspaceEdit) -> types.Workspace:
        """Roles: admin."""
        return self.request("PATCH", "/v1/workspace", body)

    def create_key(self, body: types.KeyRequest, *, idempotency_key: str | None = None) -> types.NewKey:
        """The key is shown once.

        Roles: admin.
        """
        return self.request("POST", "/v1/keys", body, idempotency_key=idempotency_key)

    def list_keys(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Key]:
        """Roles: admin."""
        return self.items("/v1/keys", cursor=cursor, limit=page_size)

    def get_key(self, id: str) -> types.Key:
        """Roles: admin."""
        return self.request("GET", fill("/v1/keys/{}", id))

    def revoke_key(self, id: str) -> None:
        """Roles: admin."""
        self.request("DELETE", fill("/v1/keys/{}", id))

    def list_audit_entries(
        self,
        *,
        cursor: str | None = None,
        action: str | None = None,
        subject_id: str | None = None,
        q: str | None = None,
        actor: str | None = None,
        field: str | None = None,
        since: str | None = None,
        until: str | None = None,
        page_size: int = 1000,
    ) -> Iterator[types.AuditEntry]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items(
            "/v1/audit",
            cursor=cursor,
            action=action,
            subject_id=subject_id,
            q=q,
            actor=actor,
            field=field,
            since=since,
            until=until,
            limit=page_size,
        )

    def get_audit_entry(self, id: str) -> types.AuditEntry:
        """Roles: admin, editor, operator, reader."""
        return self.request("GET", fill("/v1/audit/{}", id))

    def list_notices(self, *, cursor: str | None = None, page_size: int = 1000) -> Iterator[types.Notice]:
        """Newest first.

        Roles: admin, editor, operator, reader.
        """
        return self.items("/v1/notices", cursor=cursor, limit=page_size)
