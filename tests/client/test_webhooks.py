from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from standardwebhooks import Webhook

from onefold.client import OnefoldError, WebhookError, verify_webhook
from tests.support.subscribers import Subscriber, add_contacts, deliver

SECRET = "whsec_" + "c2VjcmV0" * 4
BODY = b'{"type":"contact.archived","timestamp":"2027-03-01T09:30:00Z","lane":2,"data":{"total":0.10}}'


def signed(body=BODY, secret=SECRET, age=timedelta(0)):
    time = datetime.now(UTC) - age
    signature = Webhook(secret).sign("dlv_1", time, body)
    return {"Webhook-Id": "dlv_1", "Webhook-Timestamp": str(int(time.timestamp())), "Webhook-Signature": signature}


@pytest.mark.parametrize(("batch_size", "requests"), [(1, 3), (10, 1)])
def test_single_deliveries_and_batches_read_as_pulled_ones_do(api, runtime, receiver, batch_size, requests):
    hook, puller = Subscriber(api, receiver.url, batch_size=batch_size), Subscriber(api)
    add_contacts(api, 3)
    deliver(runtime)
    assert len(receiver.requests) == requests
    verified = [verify_webhook(each.body, each.headers, hook.connection["secret"]) for each in receiver.requests]
    by_id = {delivery["id"]: delivery for deliveries in verified for delivery in deliveries}
    pairs = zip(hook.deliveries(), puller.pull()["data"], strict=True)
    assert by_id == {pushed["id"]: pulled | {"id": pushed["id"]} for pushed, pulled in pairs}


def test_a_newer_servers_type_and_fields_pass_through():
    [delivery] = verify_webhook(BODY, signed(), SECRET)
    assert (delivery["id"], delivery["lane"], delivery["data"]) == ("dlv_1", 2, {"total": Decimal("0.10")})


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (BODY + b" ", signed),
        (BODY, dict),
        (BODY, lambda: signed(secret="whsec_" + "b3RoZXJz" * 4)),
        (BODY, lambda: signed(age=timedelta(minutes=6))),
        (BODY, lambda: signed() | {"Webhook-Id": "dlv_2"}),
        (BODY, lambda: signed() | {"Webhook-Signature": "v1,\udc80"}),
        (BODY, lambda: signed() | {"Webhook-Timestamp": "nan"}),
    ],
)
def test_a_request_that_was_not_just_signed_with_the_secret_is_refused(body, headers):
    with pytest.raises(WebhookError):
        verify_webhook(body, headers(), SECRET)


def test_a_missing_secret_is_the_receivers_fault_and_not_the_senders():
    with pytest.raises(OnefoldError, match="whsec_") as error:
        verify_webhook(BODY, signed(), "")
    assert not isinstance(error.value, WebhookError)
