"""The template deployed to ministack: the packaged layer on Lambda's Python, real roles, and Postgres over TLS."""

import json
import re

import pytest

from tests.e2e.processes import eventually
from tests.infra.ministack import DeployedApi, deployed
from tests.support.own_events import publish_in_sql, subscribe_to_invoices
from tests.support.subscribers import Subscriber

pytestmark = pytest.mark.timeout(600)  # The first test also builds the layer and installs ministack.


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("ministack")) as aws:
        yield aws


@pytest.fixture
def api(aws):
    """Whatever a test does through it must leave no fault in the log, as a missing grant would, and no key."""
    api, start = DeployedApi(aws, aws.admin(command="create-workspace", name="Acme")["key"]), set(aws.log())
    yield api
    assert [line for line in set(aws.log()) - start if '"ERROR"' in line or api.key in line] == []


def test_a_request_ends_as_a_merge_and_a_signed_webhook_under_one_correlation_id(aws, api, receiver):
    subscriber = Subscriber(api, receiver.url, "contact.merged")
    survivor, absorbed = api.contact(first_name="Ada"), api.contact(last_name="Lovelace")
    plan = api.post("/merge-plans", {"survivor_id": survivor["id"], "absorbed_ids": [absorbed["id"]]})
    submitted = api.request("POST", f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
    assert submitted.status == 202

    [request] = eventually(lambda: receiver.requests)
    merged = request.verify(subscriber.connection["secret"])["data"]
    assert (merged["last_name"], merged["merge_id"]) == ("Lovelace", submitted.json["id"])
    assert api.get(f"/contacts/{absorbed['id']}")["id"] == survivor["id"]

    def logged_by():
        return {json.loads(line)["function"] for line in aws.log() if submitted.headers["X-Request-Id"] in line}

    path = {aws.function_name(handler) for handler in ("api", "execute_merge", "route", "deliver")}
    eventually(lambda: logged_by() == path)


def test_a_dropped_nudge_is_made_up_for_by_the_schedule(aws, api, receiver):
    subscriber = Subscriber(api, receiver.url)
    with aws.dropping_nudges("route"):
        contact = api.contact(first_name="Ada")
    assert subscriber.statuses() == []

    aws.bring_schedule_forward()
    [request] = eventually(lambda: receiver.requests)
    assert request.verify(subscriber.connection["secret"])["data"]["id"] == contact["id"]
    eventually(lambda: any('"ReconcilerRounds":[1.0]' in line for line in aws.log()))


def test_an_event_from_sql_reaches_its_webhook_while_the_schedule_is_off(aws, api, receiver):
    assert not aws.backlog("watch")
    subscriber = subscribe_to_invoices(api, receiver.url)
    with aws.connect() as application:
        for total in 1, 2:
            publish_in_sql(application, api.get("/workspace")["id"], {"total": total})
            assert receiver.wait_for(total)[-1].verify(subscriber.connection["secret"])["data"] == {"total": total}
        application.execute("DELETE FROM onefold.event_types")
    eventually(lambda: not aws.backlog("watch"))


def test_an_upload_is_imported_and_its_duplicates_are_found(api):
    content = "First name,Last name,Email\nÅse,Berg,ase@example.com\n".encode("utf-16")
    id = api.post("/imports", {"filename": "people.csv", "size": len(content)})["id"]
    api.put(f"/imports/{id}/parts/1", content)
    api.post(f"/imports/{id}/run")
    eventually(lambda: api.get(f"/imports/{id}")["finished_at"])
    assert [each["first_name"] for each in api.items("/contacts")] == ["Åse"]

    api.contact(first_name="Åse", last_name="Berg", emails=["ase@example.com"])
    scan = api.post("/duplicate-scans", {"kind": "contact"})
    eventually(lambda: api.get(f"/duplicate-scans/{scan['id']}")["finished_at"])
    assert [len(group["record_ids"]) for group in api.items("/duplicates")] == [2]


def test_the_console_is_served_from_the_layer(api):
    page = api.request("GET", "/console/sign-in")
    stylesheet = re.search(r'rel="stylesheet" href="([^"]+)"', page.text)[1]
    assert api.request("GET", stylesheet).headers["Content-Type"].startswith("text/css")


def test_the_operator_can_check_the_database(aws):
    assert aws.admin(command="check") == {"sound": True, "findings": []}


def test_the_roles_are_enforced(aws):
    """The admin function is pointed at a secret that exists and is right, but that its role does not name."""
    secrets, functions, name = aws.client("secretsmanager"), aws.client("lambda"), aws.function_name("admin")
    login = secrets.get_secret_value(SecretId="crm")["SecretString"]
    variables = functions.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
    variables["ONEFOLD_DATABASE_SECRET"] = secrets.create_secret(Name="copy", SecretString=login)["ARN"]
    functions.update_function_configuration(FunctionName=name, Environment={"Variables": variables})
    functions.get_waiter("function_updated_v2").wait(FunctionName=name)
    answer = functions.invoke(FunctionName=name, Payload=json.dumps({"command": "create-workspace", "name": "Acme"}))
    assert answer["FunctionError"]
    assert any("password could not be fetched" in line for line in aws.log())
