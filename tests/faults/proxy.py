"""Stands between Onefold and Postgres, to cut connections at a commit and to meddle with nudges."""

import re
import socket
import struct
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingUnixStreamServer

from psycopg.conninfo import conninfo_to_dict, make_conninfo

SOCKET = ".s.PGSQL.5432"
# A commit is a simple query, an unnamed statement, or a use of one that was prepared under a name.
COMMIT = re.compile(rb"(?:Q\0\0\0.|P\0\0\0.\0)COMMIT", re.DOTALL)
PREPARED_COMMIT = re.compile(rb"P\0\0\0.(\w+\0)COMMIT", re.DOTALL)
NOTIFICATION = b"A"
HEADER = struct.Struct("!cI")


class Proxy(ThreadingUnixStreamServer):
    """Listens in `folder`, and passes everything on until one of its two hooks is replaced.

    `at_commit()` returns "before" to lose the commit, "after" to lose its reply, or None.
    `at_nudge(message)` returns the notifications to pass on in its place.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, folder, database_url):
        super().__init__(str(folder / SOCKET), _Link)
        self.url = make_conninfo(database_url, host=str(folder))
        self.postgres = f"{conninfo_to_dict(database_url)['host']}/{SOCKET}"
        self.behave()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def behave(self):
        self.at_commit = lambda: None
        self.at_nudge = lambda message: [message]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Link(BaseRequestHandler):
    """One client's connection. When either direction ends, both do."""

    def handle(self):
        self.listening = self.losing_reply = False
        with socket.socket(socket.AF_UNIX) as self.postgres, suppress(OSError):
            self.postgres.connect(self.server.postgres)
            answers = threading.Thread(target=self._until_cut, args=(self._pass_answers,), daemon=True)
            answers.start()
            self._until_cut(self._pass_requests)
            answers.join()

    def _until_cut(self, pump):
        with suppress(OSError):
            pump()
        for end in self.request, self.postgres:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self):
        names = set()
        while chunk := self.request.recv(2**16):
            commits = COMMIT.search(chunk) or any(name in chunk for name in names)
            names.update(PREPARED_COMMIT.findall(chunk))
            cut = self.server.at_commit() if commits else None
            if cut == "before":
                return
            self.losing_reply |= cut == "after"  # A pipeline asks for the reply in a later message.
            self.listening |= chunk[5:12] == b"LISTEN "
            self.postgres.sendall(chunk)

    def _pass_answers(self):
        unread = b""
        while (chunk := self.postgres.recv(2**16)) and not self.losing_reply:
            if self.listening:
                messages, unread = _split(unread + chunk)
                chunk = b"".join(each for message in messages for each in self._in_place_of(message))
            self.request.sendall(chunk)

    def _in_place_of(self, message):
        return self.server.at_nudge(message) if message.startswith(NOTIFICATION) else [message]


def _split(stream):
    """The whole messages at the start of the stream, and the rest. A message's length leaves out its type's byte."""
    messages = []
    while len(stream) >= HEADER.size and len(stream) >= (end := 1 + HEADER.unpack_from(stream)[1]):
        messages.append(stream[:end])
        stream = stream[end:]
    return messages, stream
