from datetime import UTC, datetime, timedelta

import pytest

from onefold.errors import Conflict, Unauthenticated
from onefold.workspaces import expiring_keys, keys, sessions
from tests.support.races import at_once


def test_a_key_is_shown_once_and_only_its_hash_is_stored(api, sql):
    created = api.post("/keys", {"role": "reader"}, expect=201)
    assert "key" not in api.get(f"/keys/{created['id']}")
    assert created["key"] not in str(sql("SELECT * FROM onefold.api_keys") + sql("SELECT * FROM onefold.audit"))


def test_a_role_is_checked_before_the_input(api):
    assert api.with_role("reader").post("/contacts", {"emails": 1}, expect=403)["code"] == "forbidden"


def test_a_revoked_key_stops_working(api):
    created = api.post("/keys", {"role": "reader"})
    api.with_key(created["key"]).get("/contacts")
    api.delete(f"/keys/{created['id']}")
    api.with_key(created["key"]).get("/contacts", expect=401)


def test_admins_who_revoke_each_other_leave_one_key(api, transaction):
    api.post("/keys", {"role": "admin"})

    def revoke(id):
        with transaction() as tx:
            keys.revoke_key(tx, id)

    results = at_once(*(lambda id=key["id"]: revoke(id) for key in api.items("/keys")))
    assert [result.code for result in results if isinstance(result, Conflict)] == ["last_admin_key"]


def test_the_default_country_is_a_real_one(api):
    assert api.patch("/workspace", {"default_country": "no"})["default_country"] == "NO"
    api.patch("/workspace", {"default_country": "XX"}, expect=422)
    assert api.get("/workspace").items() >= {"name": "Test", "default_country": "NO"}.items()


def expiring(api, clock, role="admin", **span):
    return api.post("/keys", {"role": role, "expires_at": (clock.now + timedelta(**span)).isoformat()})


def test_a_key_and_its_sessions_and_links_end_when_it_expires(api, runtime, clock, transaction):
    key = expiring(api, clock, "reader", hours=1)
    link = sessions.sign_in_link(runtime, "", key["key"]).rpartition("=")[2]
    with transaction() as tx:
        session = sessions.sign_in(tx, key["key"])
    clock.advance(minutes=59)
    api.with_key(key["key"]).get("/contacts")
    with transaction() as tx:
        assert sessions.caller_of(tx, session).key_id == key["id"]

    clock.advance(minutes=1)
    assert api.with_key(key["key"]).get("/contacts", expect=401)["code"] == "key_expired"
    for use, token in (sessions.caller_of, session), (sessions.follow_link, link), (sessions.sign_in, key["key"]):
        with pytest.raises(Unauthenticated, match="key has expired"), transaction() as tx:
            use(tx, token)
    assert api.get(f"/keys/{key['id']}")["expires_at"] == key["expires_at"]


@pytest.mark.parametrize("time", ["2020-01-01T00:00:00Z", "2100-01-01T00:00:00", "9999-12-31T23:59:59-23:00", "soon"])
def test_an_expiry_is_a_time_to_come_with_a_zone(api, time):
    assert api.post("/keys", {"role": "reader", "expires_at": time}, expect=422)["errors"][0]["field"] == "expires_at"


def test_an_expired_key_is_no_stand_in_for_the_last_admin_key(api, clock):
    (first,) = api.items("/keys")
    expiring(api, clock, days=1)
    clock.advance(days=1)
    assert api.delete(f"/keys/{first['id']}", expect=409)["code"] == "last_admin_key"


def test_a_workspace_is_warned_once_before_its_last_admin_key_expires(api, stranger, runtime, clock):
    (first,) = api.items("/keys")
    expiring(api, clock, days=10)
    last = expiring(api, clock, days=20)
    admin = api.with_key(last["key"])
    admin.delete(f"/keys/{first['id']}")
    admin.post("/keys", {"role": "editor"})

    def warnings(api):
        at_once(*[lambda: expiring_keys.sweep(runtime)] * 2)
        return [each["id"] for each in api.items("/attention")], [each["subject_id"] for each in api.items("/notices")]

    assert warnings(admin) == ([], [])
    clock.advance(days=6)
    assert warnings(admin) == warnings(admin) == ([last["id"]], [last["id"]])
    assert warnings(stranger) == ([], [])
    expiring(admin, clock, days=90)
    assert warnings(admin) == ([], [last["id"]])


def test_the_command_takes_a_span_or_a_date(onefold):
    in_a_week = onefold("keys create reader --expires 7d --json")["expires_at"]
    assert round((datetime.fromisoformat(in_a_week) - datetime.now(UTC)) / timedelta(hours=1)) == 7 * 24
    onefold("keys create reader --expires 2100-01-31")
    assert "2100-01-31" in onefold("keys list")
    onefold("keys create reader --expires soon", exit_code=2)
