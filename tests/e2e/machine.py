"""A user's machine: the real `onefold` command, with a home folder of its own."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psycopg

from onefold.client import Onefold
from onefold_cli.host.folder import DataFolder

ONEFOLD = Path(sys.executable).with_name("onefold")


class Machine:
    def __init__(self, home, **settings):
        self.home = home
        self.settings = {"XDG_DATA_HOME": str(home), "ONEFOLD_EGRESS_ALLOW": "127.0.0.0/8"} | settings

    def start(self, *arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, **settings):
        return subprocess.Popen(
            [ONEFOLD, *map(str, arguments)],
            env=os.environ | self.settings | settings,
            cwd=self.home,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def run(self, *arguments, **settings):
        """What a command that must succeed printed."""
        process = self.start(*arguments, **settings)
        printed, complaints = process.communicate()
        assert process.returncode == 0, printed + complaints
        return printed

    def json(self, *arguments, **settings):
        return json.loads(self.run(*arguments, "--json", **settings))

    def refusal(self, *arguments, **settings):
        """The one line with which a command must fail."""
        process = self.start(*arguments, **settings)
        _, complaints = process.communicate()
        assert (process.returncode, len(complaints.splitlines())) == (1, 1), complaints
        return complaints

    @contextmanager
    def serve(self, data, port=0, log=None, options=(), **settings):
        with self.start("serve", "--port", port, "--data", data, *options, stderr=log, **settings) as process:
            try:
                yield Server(process, re.search(r"ready at (\S+)", process.stdout.readline())[1], data)
            finally:
                process.terminate()


@contextmanager
def listening(machine, *arguments):
    """Runs `onefold listen`. Yields the process, and its line that says where it listens."""
    with machine.start("listen", *arguments) as process:
        try:
            yield process, next(line for line in process.stderr if line.startswith("Listening"))
        finally:
            process.terminate()
    assert process.returncode == 0


class Server:
    def __init__(self, process, url, data):
        self.process = process
        self.url = url
        self.port = int(url.rpartition(":")[2])
        self.data = data
        self.address = DataFolder(data).address()
        self.api = Onefold(url, self.address.key, retries=0)

    def connect(self, **options):
        return psycopg.connect(self.address.database_url, **options)
