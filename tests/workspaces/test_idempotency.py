from onefold.records import writes
from onefold.records.kinds import CONTACT
from onefold.workspaces import idempotency
from tests.support.races import at_once

KEY = {"Idempotency-Key": "first"}
ADA = {"first_name": "Ada"}


def test_a_repeat_gets_the_first_answer_and_does_nothing(api):
    first = api.post("/contacts", ADA, headers=KEY, expect=201)
    assert api.post("/contacts", ADA, headers=KEY, expect=201) == first
    assert api.items("/contacts") == [first]


def test_a_repeat_with_another_body_is_refused(api):
    api.post("/contacts", ADA, headers=KEY)
    assert api.post("/contacts", {}, headers=KEY, expect=422)["code"] == "idempotency_key_reused"


def test_a_key_belongs_to_one_credential_and_one_path(api):
    first = api.post("/contacts", {}, headers=KEY)
    assert api.with_role("editor").post("/contacts", {}, headers=KEY)["id"] != first["id"]
    assert api.post("/organizations", {}, headers=KEY)["id"] != first["id"]


def test_a_saved_secret_is_encrypted(api, sql):
    secret = api.post("/keys", {"role": "reader"}, headers=KEY)["key"]
    assert api.post("/keys", {"role": "reader"}, headers=KEY)["key"] == secret
    assert secret not in str(sql("SELECT * FROM onefold.saved_responses"))


def test_an_answer_is_kept_for_a_day(api, clock, runtime, sql):
    first = api.post("/contacts", ADA, headers=KEY)
    clock.advance(hours=23, minutes=59)
    idempotency.sweep(runtime)
    assert api.post("/contacts", ADA, headers=KEY) == first
    clock.advance(minutes=1)
    assert api.post("/contacts", ADA, headers=KEY) != first
    clock.advance(hours=24)
    idempotency.sweep(runtime)
    assert sql("SELECT * FROM onefold.saved_responses") == []


def test_racing_repeats_do_the_work_once(api, transaction):
    def request():
        with transaction() as tx:
            return idempotency.once(
                tx, "/v1/contacts", "first", b"", lambda: writes.create(tx, CONTACT, [CONTACT.validate(ADA)])[0]["id"]
            ).text

    assert set(at_once(*[request] * 6)) == {contact["id"] for contact in api.items("/contacts")}
    assert len(api.items("/contacts")) == 1
