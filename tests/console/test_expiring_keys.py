from datetime import datetime, timedelta

from onefold.console.routing import ROOT, url
from tests.console.support import Console


def test_a_key_made_here_expires_when_chosen_and_signs_its_user_out(api, console, clock):
    console.submit(console.get(url("list_keys")), url("create_key"), role="reader", lifetime="In 7 days")
    assert datetime.fromisoformat(api.items("/keys")[-1]["expires_at"]) == clock.now + timedelta(days=7)

    key = api.post("/keys", {"role": "reader", "expires_at": (clock.now + timedelta(hours=1)).isoformat()})
    guest = Console(api.runtime, key["key"])
    assert "Needs attention" in guest.get(ROOT).text
    clock.advance(hours=1)
    assert "Sign in to Onefold" in guest.get(ROOT).text
    assert console.get(url("list_keys")).text.count("Expired") == 1


def test_the_overview_warns_of_the_last_admin_key(api, clock):
    (first,) = api.items("/keys")
    last = api.post("/keys", {"role": "admin", "expires_at": (clock.now + timedelta(days=3)).isoformat()})
    api.delete(f"/keys/{first['id']}")
    assert "The last admin key expires soon" in Console(api.runtime, last["key"]).get(ROOT).text
