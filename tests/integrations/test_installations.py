"""Manifests and installations."""

from tests.support.subscribers import Subscriber, install

TYPES = ["contact.created", "contact.updated"]


def test_a_manifest_declares_only_types_of_the_catalog(api):
    (error,) = api.post("/integrations", {"name": "Billing", "events": [*TYPES, "deal.won"]}, expect=422)["errors"]
    assert (error["field"], "deal.won" in error["message"]) == ("events.2", True)
    assert api.post("/integrations", {"name": "Billing", "events": TYPES * 2})["events"] == TYPES


def test_an_installation_accepts_only_declared_types(api):
    installation = install(api, TYPES, accepted=[])
    body = {"accepted_events": ["contact.deleted"]}
    for refusal in (
        api.post("/installations", body | {"integration_id": installation["integration_id"]}, expect=422),
        api.patch(f"/installations/{installation['id']}", body, expect=422),
    ):
        assert (refusal["errors"][0]["field"], "contact.deleted" in refusal["detail"]) == ("accepted_events", True)
    assert api.items("/installations") == [installation]


def test_each_change_of_consent_is_in_the_audit_log_and_the_history(api):
    id = install(api, TYPES, accepted=TYPES[:1])["id"]
    for edit in {"accepted_events": TYPES[1:]}, {"status": "suspended"}, {"status": "suspended"}, {"status": "enabled"}:
        api.patch(f"/installations/{id}", edit)
    api.patch(f"/installations/{id}", {"status": "suspended", "version": 1}, expect=409)

    history = api.items(f"/installations/{id}/history", limit=2)
    assert history == api.items("/audit", subject_id=id)
    assert [(entry["action"], entry["details"].get("events")) for entry in history[::-1]] == [
        ("installation.created", None),
        ("installation.events_withdrawn", ["contact.created"]),
        ("installation.events_accepted", ["contact.updated"]),
        ("installation.suspended", None),
        ("installation.resumed", None),
    ]


def test_a_manifest_that_drops_a_type_withdraws_it_and_one_that_adds_a_type_grants_nothing(api):
    subscriber = Subscriber(api, installation=install(api, TYPES))
    api.patch(
        f"/integrations/{subscriber.installation['integration_id']}", {"events": ["contact.updated", "contact.merged"]}
    )
    assert api.get(subscriber.installation_path)["accepted_events"] == ["contact.updated"]
    assert subscriber.subscription["status"] == "paused"


def test_an_integration_can_be_removed_once_it_is_uninstalled(api):
    installation = install(api)
    path = f"/integrations/{installation['integration_id']}"
    assert api.delete(path, expect=409)["code"] == "still_installed"
    api.delete(f"/installations/{installation['id']}")
    api.delete(path)
    assert api.items("/integrations") == []
    api.post("/connections", {"installation_id": installation["id"], "kind": "pull"}, expect=404)
