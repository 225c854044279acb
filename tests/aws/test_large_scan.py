"""A sharded scan on Lambda: each invocation takes the steps that it has time for, and leaves a nudge for the next."""

from onefold.duplicates import long_scans, worker
from onefold.duplicates.sharded import stages, step
from tests.aws.cloud import CloudApi

NAMES = [("Ingrid", "Halvorsen"), ("Tomas", "Eriksen")]


def test_a_sharded_scan_goes_on_through_the_queue_and_a_small_one_passes_it(cloud, api, monkeypatch):
    monkeypatch.setattr(long_scans, "QUICK_RECORDS", 3)
    monkeypatch.setattr(worker, "ONE_STEP_RECORDS", 3)
    monkeypatch.setattr(step, "SHARD_RECORDS", 3)
    people = [{"first_name": first, "last_name": last, "emails": [f"{first}@example.org"]} for first, last in NAMES]
    ids = [api.contact(**each)["id"] for each in people * 2]
    other = CloudApi(cloud, cloud.invoke("admin", {"command": "create-workspace", "name": "Other"})["key"])

    def invoke_for_one_step():
        cloud.wake("scan", seconds=worker.Scans.seconds_needed)

    api.post("/duplicate-scans")
    for _ in stages.STAGES:
        invoke_for_one_step()
    other.post("/duplicate-scans")
    invoke_for_one_step()
    assert [each.items("/duplicate-scans")[0]["status"] for each in (api, other)] == ["running", "succeeded"]

    cloud.wake("scan")
    assert sorted(sorted(group["record_ids"]) for group in api.items("/duplicates")) == [ids[0::2], ids[1::2]]
    assert cloud.nudges("scan") == (0, 0)
