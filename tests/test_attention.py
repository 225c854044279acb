from onefold.vault import Vault
from tests.support.subscribers import Subscriber, deliver


def test_a_delivery_that_onefold_itself_cannot_send_becomes_an_old_backlog(api, runtime, clock, receiver):
    hook = Subscriber(api, receiver.url)
    api.contact(first_name="Ada")
    runtime.vault = Vault(lambda: "not the key that sealed the secret")
    deliver(runtime)
    assert (hook.statuses(), api.items("/attention")) == (["retrying"], [])
    clock.advance(hours=2)
    deliver(runtime)
    assert [(item["kind"], item["id"]) for item in api.items("/attention")] == [("old_backlog", hook.id)]
