from tests.support.receivers import reply


def test_a_test_event_is_signed_and_its_answer_is_shown_at_once(api, receiver, hook):
    receiver.answers = [reply(200, b"hello"), reply(500, b"broken")]
    answers = [api.post(f"{hook.connection_path}/test") for _ in range(2)]
    assert [(each["delivered"], each["status"], each["response"]) for each in answers] == [
        (True, 200, "hello"),
        (False, 500, "broken"),
    ]
    assert [request.id for request in receiver.requests] == [each["id"] for each in answers]
    assert receiver.requests[0].verify(hook.connection["secret"])["type"] == "onefold.test"
    assert hook.deliveries() == []


def test_none_is_sent_to_a_pull_suspended_or_disconnected_connection(api, receiver, hook, puller):
    assert api.post(f"{puller.connection_path}/test", expect=409)["code"] == "pull_connection"
    api.patch(hook.installation_path, {"status": "suspended"})
    assert api.post(f"{hook.connection_path}/test", expect=409)["code"] == "installation_suspended"
    api.delete(hook.connection_path)
    assert api.post(f"{hook.connection_path}/test", expect=409)["code"] == "connection_disconnected"
    assert receiver.requests == []
