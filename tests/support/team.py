"""Three seats on one graph, acting through the real mailbox on an injected clock."""

from contextlib import contextmanager

import pytest

from tests.support.graph import GraphWriter
from tests.support.rig import START
from wake_daemon.errors import Refused
from wake_daemon.mailbox import checking, reading, seats, sending
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.replies import to_json
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.storage.graph.mail import Selection


class Team:
    def __init__(self, path, shape):
        self.now = START
        self.raw = GraphWriter(path, shape, lambda: self.now, seats=())
        self.db = open_graph(path, write=True)
        self.db.execute("PRAGMA synchronous = OFF")
        self.ann, self.bob, self.cat = (
            Caller(self.db, seats.add_seat(self.db, name, family).seat, lambda: self.now)
            for name, family in (("@ann", "claude"), ("@bob", "gpt"), ("@cat", "gpt"))
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.db.close()
        self.raw.db.close()

    def send(self, caller, to, subject="Hello", policy="open", **fields):
        caller = Caller(self.db, caller.seat, caller.clock, policy)
        return sending.send(caller, sending.Draft(to, subject, **fields)).message_id

    def check(self, caller):
        return to_json(checking.check(caller))

    def listed(self, caller, **selection):
        page = reading.list_messages(caller, Selection(caller.seat, **selection))
        assert page.total == len(page.messages)
        return [message.message_id for message in page.messages]

    @contextmanager
    def refused(self, pattern):
        before = self.raw.dump()
        with pytest.raises(Refused, match=pattern):
            yield
        assert self.raw.dump() == before
