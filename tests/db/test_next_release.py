"""On AWS the next release's migrations run while this code still serves, with its statements prepared."""

from onefold import checks, workers
from onefold.api.routes import all_endpoints
from onefold.edges import Topic
from onefold.runtime import Deadline
from tests.support.samples import Samples


def use_everything(runtime, receiver):
    """Calls every endpoint, worker and sweep, and returns the status of each reply."""
    statuses = {}
    for endpoint in all_endpoints():
        samples = Samples(runtime, receiver)
        statuses[endpoint.name] = samples.request(endpoint).send(samples.api).status
        for topic in Topic.IMPORT, Topic.MERGE, Topic.ROUTE:
            workers.worker_for(topic)(runtime, Deadline(60))
    for topic in Topic.SCAN, Topic.DELIVER:
        workers.worker_for(topic)(runtime, Deadline(900))
    assert workers.reconcile(runtime) == []
    assert checks.run(runtime) == []
    return statuses


def test_no_statement_fails_once_every_table_has_another_column(runtime, receiver, sql, monkeypatch, caplog):
    connect = runtime.database.connect

    def connect_and_prepare_everything():
        connection = connect()
        connection.prepare_threshold, connection.prepared_max = 0, None
        return connection

    monkeypatch.setattr(runtime.database, "connect", connect_and_prepare_everything)
    runtime.database.close()
    before = use_everything(runtime, receiver)
    assert max(before.values()) < 300

    for table in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'onefold'"):
        sql(f"ALTER TABLE onefold.{table['tablename']} ADD added_later integer NOT NULL DEFAULT 0")

    assert use_everything(runtime, receiver) == before
    assert sql("SELECT failure FROM onefold.merges WHERE status = 'failed'") == []
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
