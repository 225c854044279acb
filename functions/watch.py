"""Wakes routing for events that come from SQL. It runs only while the database can make such events."""

from onefold.aws import watcher
from onefold.aws.workers import queue_handler
from onefold.edges import Topic

handler = queue_handler(Topic.WATCH, work=watcher.work)
