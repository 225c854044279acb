import http.client
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest

from onefold.client import ApiError, Onefold, UnreachableError
from onefold_cli.host.functions import allow_many_sockets
from tests.e2e.machine import Machine
from tests.e2e.processes import descendants, eventually, living


def names(api, **query):
    return [contact["first_name"] for contact in api.items("/v1/contacts", **query)]


def refuses_connections(server):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", server.port)) != 0


def test_concurrent_requests_each_stay_in_their_own_workspace(machine, server):
    keys = {name: machine.json("workspace", "create", name, "--data", server.data)["key"] for name in ("Ask", "Embla")}

    def write_and_read(name):
        api = Onefold(server.url, keys[name], retries=0)
        for _ in range(15):
            api.post("/v1/contacts", {"first_name": name})
            assert set(names(api)) == {name}

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_and_read, [*keys] * 4))
    assert [names(Onefold(server.url, key, retries=0), limit=7) for key in keys.values()] == [
        ["Ask"] * 60,
        ["Embla"] * 60,
    ]


def test_a_wait_on_a_lock_silent_sockets_and_slow_clients_hold_up_no_other(server):
    path = f"/v1/contacts/{server.api.post('/v1/contacts', {'first_name': 'Locked'})['id']}"
    half_a_body = b"POST /v1/contacts HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{"
    allow_many_sockets()
    with ExitStack() as stack:
        for sent in [b""] * 5000 + [b"GET /hea", half_a_body] * 100:
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(sent)
        pool = stack.enter_context(ThreadPoolExecutor())
        with server.connect() as holder:
            holder.execute("SELECT FROM onefold.contacts FOR UPDATE")
            edit = pool.submit(server.api.patch, path, {"first_name": "Freed"})
            eventually(lambda: holder.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
            assert server.api.get(path)["first_name"] == "Locked"
            assert not edit.done()
        assert edit.result()["first_name"] == "Freed"


def test_text_survives_the_query_string_and_the_body(server):
    server.api.post("/v1/contacts", {"first_name": "Søren 李", "emails": ["a+b&c@example.com"]})
    assert names(server.api, email="a+b&c@example.com") == ["Søren 李"]
    with socket.create_connection(("127.0.0.1", server.port)) as curl:  # It does not encode a query.
        headers = f"Host: x\r\nAuthorization: Bearer {server.address.key}\r\nConnection: close\r\n\r\n"
        curl.sendall(f"GET {server.url}/v1/contacts?q=Søren HTTP/1.1\r\n{headers}".encode())
        assert "Søren 李" in b"".join(iter(lambda: curl.recv(4096), b"")).decode()


@pytest.mark.parametrize("size", [5 * 2**20 + 1, 30 * 2**20])
def test_a_body_over_the_limit_is_refused_by_name(server, size):
    with pytest.raises(ApiError, match="limit of 5 MB") as refusal:
        server.api.send("POST", "/v1/contacts", b" " * size)
    assert refusal.value.status == 413


def test_a_malformed_request_is_refused(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", "/v1/contacts", headers={"Content-Length": "many"})
        assert connection.getresponse().status == 400


def test_a_second_server_is_refused_the_folder_and_the_port(machine, server):
    assert f"already serving {server.data}, at {server.url}" in machine.refusal("serve", "--data", server.data)
    assert f"Port {server.port} cannot be used" in machine.refusal("serve", "--port", server.port)


def test_commands_find_the_one_running_server(server):
    server.api.post("/v1/contacts", {"first_name": "Findable"})
    assert "Findable" in Machine(server.data.parent).run("export")


def test_everything_recovers_when_every_child_and_postgres_are_killed(machine, tmp_path):
    (tmp_path / "people.csv").write_text("First Name,Email\nAfter,after@example.com\n")
    with machine.serve(tmp_path / "data") as server:
        server.api.post("/v1/contacts", {"first_name": "Before"})
        for child in descendants(server.process.pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        eventually(lambda: server.api.get("/health"), despite=(ApiError, UnreachableError))
        assert machine.json("import", "people.csv")["created"] == 1
        assert sorted(names(server.api)) == ["After", "Before"]


def test_a_stopping_server_answers_the_request_that_is_under_way(machine, tmp_path):
    with machine.serve(tmp_path / "data") as server, ThreadPoolExecutor() as pool:
        path = f"/v1/contacts/{server.api.post('/v1/contacts', {'first_name': 'Locked'})['id']}"
        with server.connect() as holder:
            holder.execute("SELECT FROM onefold.contacts FOR UPDATE")
            edit = pool.submit(server.api.patch, path, {"first_name": "Freed"})
            eventually(lambda: holder.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
            server.process.terminate()
            eventually(lambda: refuses_connections(server))
        assert edit.result()["first_name"] == "Freed"
        assert server.process.wait() == 0


def test_a_killed_server_leaves_no_process_and_starts_again_with_its_data(machine, tmp_path):
    with machine.serve(tmp_path / "data") as first:
        first.api.post("/v1/contacts", {"first_name": "Kept"})
        children = descendants(first.process.pid)
        first.process.kill()
        eventually(lambda: not children & living().keys())
    with machine.serve(tmp_path / "data", first.port) as second:
        assert names(first.api) == ["Kept"]
        children = descendants(second.process.pid)
    assert second.process.returncode == 0
    eventually(lambda: not children & living().keys())


def test_another_database_is_used_when_named_and_is_503_while_it_is_down(machine, databases, tmp_path):
    url = databases.create("template0")
    name = psycopg.conninfo.conninfo_to_dict(url)["dbname"]
    with (
        machine.serve(tmp_path / "data", ONEFOLD_DATABASE_URL=url) as server,
        psycopg.connect(databases.server_url, autocommit=True) as owner,
    ):
        server.api.post("/v1/contacts", {"first_name": "Elsewhere"})
        owner.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        owner.execute("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = %s", [name])
        with pytest.raises(ApiError) as refusal:
            server.api.get("/health")
        owner.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert refusal.value.status == 503
        assert names(server.api) == ["Elsewhere"]
    assert not (tmp_path / "data" / "postgres").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ONEFOLD_RETRY_WAITS": "soon"}, "ONEFOLD_RETRY_WAITS is not valid"),
        ({"ONEFOLD_DATABASE_URL": "mysql://me:hunter2@localhost"}, "must look like postgresql://"),
        ({"ONEFOLD_DATABASE_URL": "postgresql://me:hunter2@/x?host=/nowhere"}, "The database cannot be used"),
    ],
)
def test_a_bad_setting_gets_one_line_that_keeps_the_password(machine, settings, message):
    line = machine.refusal("serve", "--port", 0, **settings)
    assert message in line
    assert "hunter2" not in line


def test_commands_run_at_once_with_no_server_share_the_default_folder(machine, tmp_path):
    for name in ("Ask", "Embla"):
        (tmp_path / f"{name}.csv").write_text(f"First Name,Email\n{name},{name}@example.com\n")
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda name: machine.json("import", f"{name}.csv"), ("Ask", "Embla"))
        assert [result["created"] for result in results] == [1, 1]
    exported = machine.run("export", "--format", "jsonl").splitlines()
    assert sorted(json.loads(line)["first_name"] for line in exported) == ["Ask", "Embla"]
