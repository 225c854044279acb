"""Generated clients and the manual's examples, as their users run them, against `onefold serve`."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from onefold.client import Onefold
from onefold_cli.subscribing import set_up
from tests.e2e.machine import Machine
from tests.support.docs import examples

TOURS = Path(__file__).with_name("generated")
GENERATORS = Path(sys.prefix, "generators")
SEEN = {"planned": "Lovelace", "pulled": "Analyst", "opt_out": True, "acknowledged": 1, "refusal": "not_found"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Machine(home).serve(home / "data") as server:
        yield server


@pytest.fixture
def settings(server):
    """For the server, and a new pull connection that has no subscription yet."""
    api, types = server.api, ["contact.merged"]
    integration = api.create_integration({"name": "Mirror", "events": types})
    installation = api.create_installation({"integration_id": integration["id"], "accepted_events": types})
    connection = api.create_connection({"installation_id": installation["id"], "kind": "pull"})
    pulling = {"CONNECTION_ID": connection["id"], "PULL_KEY": connection["key"]}
    return {"ONEFOLD_URL": server.url, "ONEFOLD_KEY": api.key} | pulling


@pytest.fixture
def run(tmp_path, settings):
    """Runs a shell command that must succeed and print no warning, and returns its output."""
    assert (GENERATORS / "installed").exists(), "Run the tests with `./run test`, which installs the generators."
    (tmp_path / "node_modules").symlink_to(GENERATORS / "node_modules")
    shutil.copytree(TOURS, tmp_path, dirs_exist_ok=True)
    path = [GENERATORS / "bin", GENERATORS / "node_modules" / ".bin", Path(sys.executable).parent, os.environ["PATH"]]
    # npx must fetch nothing, and what it has to say about this machine's settings is no warning of the generator's.
    offline = {"npm_config_offline": "true", "npm_config_loglevel": "error", "npm_config_update_notifier": "false"}
    environment = os.environ | settings | offline | {"PATH": os.pathsep.join(map(str, path))}

    def run(command):
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        assert not any(sign in done.stdout.lower() for sign in ("warn", "⚠", "error")), done.stdout
        return done.stdout

    return run


def manuals_command(generator):
    return next(line for line in examples("clients.md", "sh")[0].splitlines() if generator in line)


def test_a_generated_python_client_creates_edits_merges_and_pulls(run):
    run(manuals_command("openapi-python-client"))
    assert json.loads(run("PYTHONPATH=onefold-client python tour.py")) == SEEN


def test_a_generated_typescript_client_creates_edits_merges_and_pulls(run, tmp_path):
    (tmp_path / "example.ts").write_text(examples("clients.md", "typescript")[0])
    run(manuals_command("openapi-typescript"))
    run("tsc --strict --noEmit --target es2022 --module nodenext --allowImportingTsExtensions tour.ts")
    assert json.loads(run("node tour.ts")) == SEEN


def test_the_manuals_python_examples_run(server, settings, receiver, monkeypatch, capsys):
    first, pulling, receiving = examples("clients.md", "python")
    server.api.create_subscription({"connection_id": settings["CONNECTION_ID"], "event_type": "contact.merged"})
    hook, _ = set_up(server.api, ExitStack(), "Hook", ["contact.created"], {"url": receiver.url}, None)
    for name, value in (settings | {"WEBHOOK_SECRET": hook["secret"]}).items():
        monkeypatch.setenv(name, value)

    exec(first, {})
    assert capsys.readouterr().out == "Ada Lovelace Analyst\n"

    puller = Onefold(key=settings["PULL_KEY"])
    puller.wait(f"/v1/connections/{settings['CONNECTION_ID']}/pull", until=lambda page: page["data"])
    exec(pulling, {})
    assert " absorbed ['contact_" in capsys.readouterr().out
    assert puller.pull_deliveries(settings["CONNECTION_ID"])["data"] == []

    exec(receiving, defined := {})
    request = receiver.wait_for(2)[0]
    assert [defined["receive"](body, request.headers) for body in (request.body, b"{}")] == [204, 401]
    assert capsys.readouterr().out == f"{request.id} ['ada@example.com']\n"
