"""A real server handles marked values, in successes and in failures. No log and no error may repeat one."""

import json

import pytest

from onefold.client import ApiError, Onefold
from tests.e2e.machine import Machine
from tests.e2e.processes import eventually
from tests.support.receivers import Receiver, reply

MARK = "zebulon"
PERSON = {
    "first_name": "Zebulon",
    "emails": ["zebulon@example.com"],
    "phones": ["+4799887766"],
    "address": {"street": "Zebulon Road 1"},
    "external_ids": [{"source": "crm", "id": "zebulon-1"}],
    "custom": {"diagnosis": "zebulon"},
}
FILE = b"First Name,Email,Birthday\nZebulon,zebulon@,zebulon\nZebulon,zebulon@example.org,,zebulon,zebulon\n"

# What a database's owner might add. Postgres quotes the row in each of these failures.
OWNERS_RULES = """
    ALTER TABLE onefold.contacts ADD CONSTRAINT no_kings CHECK (job_title <> 'King');
    CREATE FUNCTION as_number() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN PERFORM NEW.first_name::integer; RETURN NEW; END $$;
    CREATE TRIGGER faulty BEFORE INSERT OR UPDATE ON onefold.contacts FOR EACH ROW
        WHEN (NEW.job_title = 'Cook' AND NEW.last_name = 'Faulty') EXECUTE FUNCTION as_number()
"""


class Visit:
    """Uses the server, and keeps the errors that it answered and the secrets that it gave."""

    def __init__(self, server):
        self.server = server
        self.api = server.api
        self.errors = []
        self.secrets = [server.api.key, PERSON["phones"][0][1:]]

    def fail(self, status, method, path, body=None, api=None, **options):
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with pytest.raises(ApiError) as caught:
            (api or self.api).send(method, f"/v1{path}", content, **options)
        assert caught.value.status == status, caught.value.problem
        self.errors.append(json.dumps(caught.value.problem))

    def subscribe(self, url):
        events = ["contact.created"]
        integration = self.api.post("/v1/integrations", {"name": "Billing", "events": events})
        consent = self.api.post("/v1/installations", {"integration_id": integration["id"], "accepted_events": events})
        connection = {"installation_id": consent["id"], "url": f"{url}?token={MARK}"}
        connection["headers"] = {"Authorization": f"Bearer {MARK}"}
        self.fail(422, "POST", "/connections", connection | {"headers": {"Authorization": f"{MARK}\n"}})
        self.fail(422, "POST", "/connections", connection | {"url": url.replace("//", f"//me:{MARK}@")})
        made = self.api.post("/v1/connections", connection)
        filter = {"field": "first_name", "op": "eq", "value": "Zebulon"}
        subscription = {"connection_id": made["id"], "event_type": events[0], "filter": filter}
        self.fail(422, "POST", "/subscriptions", subscription | {"filter": filter | {"value": [MARK]}})
        self.api.post("/v1/subscriptions", subscription)
        self.api.post(f"/v1/connections/{made['id']}/test")
        rotated = self.api.post(f"/v1/connections/{made['id']}/rotate-secret")
        self.secrets += [each["secret"].removeprefix("whsec_") for each in (made, rotated)]

    def send_bad_requests(self):
        for field in "emails", "birth_date", "email_opt_out", "address":
            self.fail(422, "POST", "/contacts", {field: [MARK] if field == "emails" else MARK})
        self.fail(422, "POST", "/contacts", b'{"first_name": "Zebulon')
        self.fail(422, "POST", "/contacts", {"first_name": "Zebulon\0"})
        self.fail(422, "POST", "/contacts", {"first_name": MARK * 20_000})
        self.fail(422, "GET", "/contacts", query={"email": MARK, "limit": MARK})
        self.fail(401, "GET", "/contacts", api=Onefold(self.server.url, f"onefold_{MARK}", retries=0))
        self.fail(409, "POST", "/contacts", PERSON | {"job_title": "King"})
        self.fail(500, "POST", "/contacts", PERSON | {"job_title": "Cook", "last_name": "Faulty"})

    def merge(self, *people):
        survivor, absorbed = (self.api.post("/v1/contacts", PERSON | each)["id"] for each in people)
        self.api.post(f"/v1/contacts/{absorbed}/notes", {"text": MARK})
        plan = self.api.post("/v1/merge-plans", {"survivor_id": survivor, "absorbed_ids": [absorbed]})
        merge = self.api.post(f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
        merge = self.api.wait(f"/v1/merges/{merge['id']}", until=lambda merge: merge["status"] != "queued")
        self.errors.append(json.dumps(merge["failure"]))
        return merge["status"]

    def import_and_scan(self):
        path = f"/v1/imports/{self.api.post('/v1/imports', {'filename': 'zebulon.csv', 'size': len(FILE)})['id']}"
        self.api.send("PUT", f"{path}/parts/1", FILE)
        self.api.post(f"{path}/run")
        assert self.api.wait(path, until=lambda upload: upload["finished_at"])["counts"]["warnings"]
        scan = self.api.post("/v1/duplicate-scans")
        self.api.wait(f"/v1/duplicate-scans/{scan['id']}", until=lambda scan: scan["status"] == "succeeded")
        assert self.api.get("/v1/contacts", q=MARK)["data"]


def test_no_secret_or_personal_data_reaches_a_log_or_an_error(tmp_path):
    log, data = tmp_path / "server.log", tmp_path / "data"
    machine = Machine(tmp_path, ONEFOLD_RETRY_WAITS="0", POWERTOOLS_LOG_LEVEL="DEBUG")
    with (
        Receiver(reply(500, b"No such customer: Zebulon")) as receiver,
        log.open("w") as stream,
        machine.serve(data, log=stream) as server,
    ):
        with server.connect() as owner:
            owner.execute(OWNERS_RULES)
        visit = Visit(server)
        visit.subscribe(receiver.url)
        visit.send_bad_requests()
        assert visit.merge({}, {}) == "succeeded"
        assert visit.merge({"job_title": "Cook"}, {"last_name": "Faulty"}) == "failed"
        visit.import_and_scan()
        eventually(lambda: server.api.get("/v1/deliveries", status="dead")["data"])
        server.process.terminate()
        printed = server.process.stdout.read()

    logs = {"server": printed + log.read_text(), "Postgres": (data / "postgres.log").read_text()}
    assert "A request failed" in logs["server"]
    assert "ready to accept connections" in logs["Postgres"]
    marks = [MARK, *(secret.lower() for secret in [*visit.secrets, (data / "secret.key").read_text().strip()])]
    lines = [line for text in (*logs.values(), *visit.errors) for line in text.splitlines()]
    assert [line for line in lines if any(mark in line.lower() for mark in marks)] == []
