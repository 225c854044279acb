"""Nudges on AWS: an SQS queue for each kind of work. A message only wakes a worker, and carries no data."""

import math
import time
from collections.abc import Callable, Mapping

from onefold.aws_clients import client
from onefold.edges import Topic

GAP_SECONDS = 1
# No write asks for these: routing asks for one a batch. A delay would make an event from SQL take over a second.
NEVER_SPACED = (Topic.DELIVER, Topic.WATCH)


class QueueNudges:
    """Sends about one message a second for a topic, however many writes ask for one.

    The first nudge after a quiet spell goes at once. The next is delayed by a second, and stands for all that are
    asked for until it arrives, so none is left out and a busy function seldom waits for SQS.
    """

    def __init__(self, queues: Mapping[Topic, str], clock: Callable[[], float] = time.time) -> None:
        self._queues = queues
        self._clock = clock
        self._arrivals: dict[Topic, float] = {}

    def send(self, topic: Topic, after_seconds: float = 0, *, spaced: bool = True) -> None:
        """A caller that sets its own pace can do without the spacing."""
        gap = GAP_SECONDS if spaced and topic not in NEVER_SPACED else 0
        now = self._clock()
        last_arrives_in = self._arrivals.get(topic, -math.inf) - now
        delay = max(0, math.ceil(after_seconds))
        if 0 < last_arrives_in <= max(delay, gap):
            return  # An earlier nudge is on its way. If it arrives too early, its worker sends another.
        if -gap < last_arrives_in <= 0:
            delay = max(delay, gap)
        client("sqs").send_message(QueueUrl=self._queues[topic], MessageBody="look", DelaySeconds=delay)
        self._arrivals[topic] = now + delay
