import os
import signal

import psycopg
import pytest

from onefold.client import ApiError
from tests.e2e.processes import eventually
from tests.faults.site import running_site

END_OUR_SESSIONS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'onefold'"


def status(server, path):
    with pytest.raises(ApiError) as refusal:
        server.api.get(path)
    return refusal.value.status


def test_while_postgres_does_not_answer_the_api_says_503_and_afterwards_all_work_goes_on(tmp_path):
    """Waiting for it would end in the gateway's 504. A Postgres that is stopped outright refuses at once."""
    with running_site(tmp_path, {"fsync": "off"}) as site:
        api, postmaster = site.server.api, site.postmaster()
        api.post("/v1/contacts", {"first_name": "Before"})
        owner = psycopg.connect(site.database_url, autocommit=True)
        os.kill(postmaster, signal.SIGSTOP)
        try:
            eventually(lambda: not owner.execute(END_OUR_SESSIONS).rowcount)
            assert [status(site.server, path) for path in ("/health", "/v1/contacts")] == [503, 503]
        finally:
            os.kill(postmaster, signal.SIGCONT)
            owner.close()
        api.post("/v1/contacts", {"first_name": "After"})
        assert [contact["first_name"] for contact in api.items("/v1/contacts")] == ["Before", "After"]
        eventually(lambda: not site.rows("SELECT FROM onefold.outbox"))
