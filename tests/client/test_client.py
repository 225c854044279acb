import subprocess
import sys
import threading

import pytest

from onefold.api.routes import all_endpoints
from onefold.client import MergeFailedError, Onefold, WaitTimeoutError
from onefold.client.operations import Operations
from onefold.client.transport import Transport
from scripts import write_client
from tests.client.proxy import LOSE_THE_ANSWER, PASS
from tests.support import merges
from tests.support.samples import Samples
from tests.support.subscribers import Subscriber, add_contacts, run_routing


def test_the_generated_files_are_current():
    stale = [path.name for path, text in write_client.files().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "The API has changed. Run `./run client`."


def test_no_endpoints_method_hides_another_or_is_hidden():
    names = {name for name in vars(Operations) if not name.startswith("_")}
    assert names == {endpoint.name for endpoint in all_endpoints()}
    assert not names & {*vars(Transport), *vars(Onefold)}


def test_every_endpoints_method_reaches_it(runtime, receiver, proxy):
    for endpoint in all_endpoints():
        samples = Samples(runtime, receiver)
        request = samples.request(endpoint)
        body = [] if request.body is None else [request.body]
        method = getattr(proxy.client(samples.api.key, retries=0), endpoint.name)
        answer = method(*request.path.values(), *body, **request.query)
        if endpoint.status != 204 and not isinstance(answer, dict):
            assert all(isinstance(item, dict) for item in answer)
        assert proxy.seen[-1][0] == endpoint.method
        assert endpoint.pattern.fullmatch(proxy.seen[-1][1].partition("?")[0])


def test_importing_it_loads_neither_the_server_nor_the_types():
    code = "import sys, onefold.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "onefold.client.operations" in loaded
    assert not loaded & {"pydantic", "psycopg", "onefold.client.types", "standardwebhooks"}


def test_waiting_for_a_merge_gives_it_or_raises_its_failure(api, runtime, proxy, waits):
    client, ann = proxy.client(), api.contact(first_name="Ann")
    first, second = (merges.submit(api, merges.plan(api, ann, api.contact(job_title=job)))["id"] for job in "AB")
    with pytest.raises(WaitTimeoutError, match="still queued after 2 seconds"):
        client.wait_for_merge(first, timeout=2)
    assert 2 < sum(waits) < 3
    merges.run_task(runtime, first)
    merges.run_task(runtime, second)
    assert client.wait_for_merge(first)["outcome"]["survivor_id"] == ann["id"]
    with pytest.raises(MergeFailedError, match=r"Nothing was merged \(stale\)") as failure:
        client.wait_for_merge(second)
    assert failure.value.merge["id"] == second


@pytest.fixture
def puller(api, runtime):
    puller = Subscriber(api)
    add_contacts(api, 5)
    run_routing(runtime)
    return puller


def pull(proxy, puller, handle, **options):
    proxy.client(puller.connection["key"]).pull(puller.connection["id"], handle, page_size=2, **options)


def test_a_page_is_acknowledged_only_after_its_work(proxy, puller):
    names = []

    def handle(deliveries):
        assert puller.statuses().count("delivered") == len(names)
        if len(names) == 2 and fails:
            raise OSError("The disk is full.")
        names.extend(delivery["data"]["first_name"] for delivery in deliveries)

    fails = True
    with pytest.raises(OSError, match="disk"):
        pull(proxy, puller, handle)
    fails = False
    pull(proxy, puller, handle, until_empty=True)
    assert (names, puller.statuses()) == (["N0", "N1", "N2", "N3", "N4"], ["delivered"] * 5)


def test_pulling_goes_on_through_outages_and_works_no_page_twice(proxy, puller, waits):
    pages, outage = [], [(503, b"")] * 6
    proxy.faults = [*outage, PASS, LOSE_THE_ANSWER, *outage]
    pull(proxy, puller, pages.append, until_empty=True)
    assert [len(page) for page in pages] == [2, 2, 1]


def test_stopping_lets_the_page_in_hand_be_acknowledged(proxy, puller):
    stop = threading.Event()
    pull(proxy, puller, lambda _: stop.set(), stop=stop)
    assert puller.statuses().count("delivered") == 2


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_handler_whose_work_would_never_run_acknowledges_nothing(proxy, puller):
    async def handle(deliveries):
        pass

    with pytest.raises(TypeError, match="cannot be async"):
        pull(proxy, puller, handle, until_empty=True)
    assert "delivered" not in puller.statuses()
