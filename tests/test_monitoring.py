"""/health, /metrics, and the alert rules in the docs."""

import multiprocessing
import re
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from onefold import counters, health, workers
from onefold.db import Database
from onefold.logs import log
from onefold.merges.workflow.tasks import WORKFLOW_LIMIT
from onefold.settings import Settings
from onefold_cli.host.edges import build_runtime
from onefold_cli.host.folder import DataFolder
from tests.support import merges
from tests.support.api import Api
from tests.support.subscribers import Subscriber, deliver, run_routing

DOCS = Path(__file__).parent.parent / "docs"
TOKEN = "a token for Prometheus"


@pytest.fixture
def scraper(runtime, tmp_path, monkeypatch):
    monkeypatch.setattr(counters, "_folder", None)
    served = build_runtime(DataFolder(tmp_path), Settings(metrics_token=TOKEN), runtime.settings.database_url)
    return Api(replace(runtime, settings=served.settings), TOKEN)


def scrape(scraper):
    reply = scraper.request("GET", "/metrics")
    assert (reply.status, reply.headers["Content-Type"].split(";")[0]) == (200, "text/plain")
    return {each.name: each.value for family in text_string_to_metric_families(reply.text) for each in family.samples}


def health_of(api):
    return api.with_key(None).request("GET", "/health").status


def test_metrics_are_only_for_the_token_and_do_not_exist_without_one(api, scraper):
    assert [api.with_key(key).request("GET", "/metrics").status for key in (None, api.key, TOKEN)] == [404] * 3
    wrong = None, api.key, TOKEN[:-1], "blåbær"
    assert [scraper.with_key(key).request("GET", "/metrics").status for key in wrong] == [401] * 4
    scraper.get("/contacts", expect=401)


def test_waiting_work_shows_its_age(api, scraper, runtime, clock, receiver):
    def ages():
        values = scrape(scraper)
        return [values[f"onefold_oldest_{of}_seconds"] for of in ("unrouted_event", "due_delivery", "unfinished_merge")]

    Subscriber(api, receiver.url)
    deliver(runtime)
    assert ages() == [0, 0, 0]
    merges.submit(api, merges.plan(api, api.contact(), api.contact()))
    clock.advance(seconds=7)
    assert ages() == [7, 0, 7]
    run_routing(runtime)
    clock.advance(seconds=4)
    assert ages() == [0, 4, 11]


def test_only_a_round_with_no_failed_sweep_counts(scraper, runtime, clock, monkeypatch):
    def rounds():
        values = scrape(scraper)
        return values["onefold_reconciler_rounds_total"], values["onefold_reconciler_last_round_timestamp_seconds"]

    assert rounds() == (0, 0)
    workers.reconcile(runtime)
    workers.reconcile(runtime)
    then = clock.now.timestamp()
    clock.advance(minutes=1)
    monkeypatch.setattr("onefold.workspaces.notices.sweep", lambda _: 1 / 0)
    workers.reconcile(runtime)
    assert rounds() == (2, then)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_faults_of_processes_that_have_ended_still_count(scraper):
    def work():
        log.warning("No fault")
        for _ in range(50):
            log.error("A fault")

    processes = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert scrape(scraper)["onefold_faults_total"] == 150


def test_without_the_database_nothing_claims_that_no_work_waits(api, scraper, database_url):
    scraper.runtime.database = Database(psycopg.conninfo.make_conninfo(database_url, dbname="missing"))
    scraper.with_key(api.key).get("/contacts", expect=503)
    assert scrape(scraper) == {"onefold_database_up": 0, "onefold_faults_total": 1, "onefold_api_errors_total": 0}


def test_the_alert_rules_and_the_manual_name_real_metrics(scraper):
    real, rules = set(scrape(scraper)), (DOCS / "alerts.yml").read_text()
    assert set(re.findall(r"onefold_\w+", (DOCS / "monitoring.md").read_text())) == real
    assert set(re.findall(r"onefold_\w+", rules)) == real - {"onefold_reconciler_rounds_total"}
    assert f"merge_seconds >= {WORKFLOW_LIMIT.seconds}\n" in rules
    runbook = (DOCS / "runbook.md").read_text()
    assert set(re.findall(r"alert: Onefold(\w+)", rules)) <= set(re.findall(r"(?m)^(?:### |\| `)(\w+)", runbook))


def test_health_answers_a_monitor_that_sends_head(api):
    assert api.with_key(None).request("HEAD", "/health").status == 200


def test_health_fails_while_the_disk_is_full(api, sql, clock):
    assert health_of(api) == 200
    sql("""CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
           CREATE TRIGGER no_room BEFORE INSERT ON onefold.health_checks FOR EACH ROW EXECUTE FUNCTION no_room()""")
    assert health_of(api) == 200  # It writes once a second at most.
    clock.advance(seconds=1)
    assert health_of(api) == 503
    sql("DROP FUNCTION no_room CASCADE")
    assert health_of(api) == 200


def test_health_fails_when_the_role_may_only_read(api, sql, as_service_role):
    assert health_of(api) == 200
    sql(f"REVOKE INSERT, UPDATE ON ALL TABLES IN SCHEMA onefold FROM {as_service_role}")
    assert health_of(api) == 503


def test_health_does_not_wait_for_a_write_that_hangs_or_pile_up_behind_it(api, sql, database_url, monkeypatch):
    with psycopg.connect(database_url) as other, monkeypatch.context() as patch:
        patch.setattr(health, "PATIENCE_SECONDS", 0.1)
        other.execute("LOCK onefold.health_checks")
        assert [health_of(api) for _ in range(4)] == [503] * 4
        assert len(sql("SELECT pid FROM pg_locks WHERE NOT granted")) <= 1
    assert health_of(api) == 200
