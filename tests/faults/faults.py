"""The faults. Each comes from outside the product, and returns once it has struck and is over."""

import os
import signal
import time
from collections import Counter
from contextlib import suppress

import psycopg

from tests.e2e.processes import descendants, eventually
from tests.faults.mirrors import USUAL_FAILURE_RATE

SPELL_SECONDS = 0.5


class Faults:
    def __init__(self, site, receivers, random):
        self.site = site
        self.receivers = receivers
        self.random = random
        self.struck = Counter()  # What the faults hit: processes, commits and nudges.
        self.restarts = []  # When each was over.
        self.kinds = [
            self.kill_workers,
            self.restart_postgres,
            self.restart_server,
            self.cut_before_commits,
            self.cut_after_commits,
            self.drop_nudges,
            self.repeat_nudges,
            self.reorder_nudges,
            self.upset_receivers,
        ]

    def schedule(self, number):
        """Each kind once, in a random order, and so on."""
        rounds = (self.random.sample(self.kinds, len(self.kinds)) for _ in range(number))
        return [fault for round in rounds for fault in round][:number]

    def kill_workers(self):
        """Half of the server's processes, be they workers or the API's."""
        children = sorted(descendants(self.site.server.process.pid))
        for pid in self.random.sample(children, (len(children) + 1) // 2):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self.struck["processes killed"] += 1

    def restart_postgres(self):
        """A fast shutdown, an immediate one, or a crash. The thread that keeps it then starts it again."""
        before = self.site.postmaster()
        os.kill(before, self.random.choice((signal.SIGINT, signal.SIGQUIT, signal.SIGKILL)))
        eventually(
            lambda: self.site.postmaster() != before and self.site.rows("SELECT 1"),
            despite=(FileNotFoundError, IndexError, psycopg.OperationalError),
        )
        self.restarts.append(time.time())

    def restart_server(self):
        self.site.kill_server()
        self.restarts.append(time.time())
        self.site.start_server(self.site.server.port)

    def cut_before_commits(self):
        self._spell("commits lost", "at_commit", lambda: self._cut("commits lost", "before"))

    def cut_after_commits(self):
        self._spell("replies to commits lost", "at_commit", lambda: self._cut("replies to commits lost", "after"))

    def drop_nudges(self):
        self._meddle("nudges dropped", lambda message: [])

    def repeat_nudges(self):
        self._meddle("nudges repeated", lambda message: [message] * self.random.randint(2, 20))

    def reorder_nudges(self):
        held = []

        def last_first(message):
            held.append(message)
            return [held.pop() for _ in range(len(held))] if len(held) > 4 else []

        self._meddle("nudges reordered", last_first)

    def upset_receivers(self):
        for receiver in self.receivers:
            receiver.failure_rate = 0.7
        time.sleep(2 * SPELL_SECONDS)
        for receiver in self.receivers:
            receiver.failure_rate = USUAL_FAILURE_RATE

    def _cut(self, count_as, when):
        if self.random.random() < 0.3:
            self.struck[count_as] += 1
            return when
        return None

    def _meddle(self, count_as, replace):
        def at_nudge(message):
            self.struck[count_as] += 1
            return replace(message)

        self._spell(count_as, "at_nudge", at_nudge)

    def _spell(self, count_as, hook, mischief):
        """Lasts a moment from its first hit, so that none passes without effect."""
        before = self.struck[count_as]
        setattr(self.site.proxy, hook, mischief)
        eventually(lambda: self.struck[count_as] > before)
        time.sleep(SPELL_SECONDS)
        self.site.proxy.behave()
