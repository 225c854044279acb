"""Who may call what. The endpoints come from the route table, and the roles from the rule below, not from the table."""

import json
import re

from onefold.api.routes import all_endpoints
from tests.support.samples import Samples

ROLES = ("admin", "operator", "editor", "reader", "pull", "integration")
RECORDS_AND_MERGES = (
    r"/v1/(contacts|organizations|imports|duplicate|not-duplicates|merge-|review-sheet|recreations|tables/|events)"
)
FOR_AN_INTEGRATION = {
    "GET": r"/v1/(deliveries.*|(connections|subscriptions)(/<id>)?)",
    "POST": r"/v1/(deliveries/<id>/retry|subscriptions/<id>/replay|connections/<id>/(test|rotate-secret))",
}


def roles_that_may_call(endpoint):
    is_for_an_integration = re.fullmatch(FOR_AN_INTEGRATION.get(endpoint.method, ""), endpoint.path)
    return other_roles_that_may_call(endpoint) | ({"integration"} if is_for_an_integration else set())


def other_roles_that_may_call(endpoint):
    """An admin does all. Others read; an operator also retries and replays; an editor changes records and merges."""
    path = endpoint.path
    if path.endswith(("/pull", "/cursor")):
        return {"admin", "pull"}
    if path.startswith("/v1/keys") or path.endswith("/erase"):
        return {"admin"}
    if endpoint.method == "GET" or path.endswith("/check"):
        return {"admin", "operator", "editor", "reader"}
    if path.endswith(("/retry", "/replay")) or path.startswith(("/v1/table-gaps", "/v1/invalid-events")):
        return {"admin", "operator"}
    if re.match(RECORDS_AND_MERGES, path):
        return {"admin", "editor"}
    return {"admin"}


def as_role(workspace, role):
    if role == "integration":
        key = workspace.api.post("/keys", {"role": role, "installation_id": workspace.installation})
        return workspace.api.with_key(key["key"])
    return workspace.api.with_key(workspace.pull_connection["key"]) if role == "pull" else workspace.api.with_role(role)


def with_bad_keys(workspace):
    revoked = workspace.api.post("/keys", {"role": "admin"})
    workspace.api.delete(f"/keys/{revoked['id']}")
    keys = {"no key": None, "unknown key": "onefold_unknown", "revoked key": revoked["key"], "key's id": workspace.key}
    return {name: workspace.api.with_key(key) for name, key in keys.items()}


def test_each_role_can_do_all_that_the_rule_allows(new_workspace):
    refused, read_only = {}, new_workspace()
    for endpoint in all_endpoints():
        for role in roles_that_may_call(endpoint):
            workspace = read_only if endpoint.method == "GET" and "duplicate" not in endpoint.path else new_workspace()
            reply = workspace.request(endpoint).send(as_role(workspace, role))
            if reply.status != endpoint.status:
                refused[endpoint.name, role] = reply.text
    assert refused == {}


def test_other_roles_and_bad_keys_are_refused_and_change_nothing(new_workspace, all_rows):
    workspace = new_workspace()
    requests = [workspace.request(endpoint) for endpoint in all_endpoints()]
    callers = {role: as_role(workspace, role) for role in ROLES} | with_bad_keys(workspace)
    before = all_rows()
    wrong = {
        (request.endpoint.name, name): status
        for request in requests
        for name, api in callers.items()
        if name not in roles_that_may_call(request.endpoint)
        and (status := request.send(api).status) != (403 if name in ROLES else 401)
    }
    assert wrong == {}
    assert all_rows() == before


def test_a_pull_key_opens_no_other_connection(new_workspace):
    workspace = new_workspace()
    other = workspace.api.post("/connections", {"installation_id": workspace.installation, "kind": "pull"})
    for endpoint in all_endpoints():
        if "pull" in roles_that_may_call(endpoint):
            request = workspace.request(endpoint)
            assert request.send(workspace.api.with_key(other["key"])).status == 403
            assert request.send(as_role(new_workspace(), "pull")).status == 404


def test_an_integrations_key_finds_nothing_of_another_installation(new_workspace, all_rows):
    workspace = new_workspace()
    endpoints = [each for each in all_endpoints() if "integration" in roles_that_may_call(each)]
    requests = [workspace.request(endpoint) for endpoint in endpoints]
    other = as_role(Samples(workspace.runtime, workspace.receiver, workspace.api), "integration")
    before = all_rows()
    for request in requests:
        reply = request.send(other)
        assert reply.status == 404 if request.path else json.loads(reply.text)["data"] == [], request.endpoint.name
    for noun in "subscription", "connection", "installation":
        other.get("/deliveries", expect=404, **{f"{noun}_id": getattr(workspace, noun)})
    assert all_rows() == before
