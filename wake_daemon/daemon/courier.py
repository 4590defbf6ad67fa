"""Sending scheduled mail when its time has come."""

from contextlib import closing

import anyio

from wake_daemon.graph import scheduled
from wake_daemon.graph.connection import open_graph
from wake_daemon.graph.reader import GRAPH_ERRORS, GraphReader
from wake_daemon.mailbox.scheduling import send_next
from wake_daemon.runtime.clock import Clock
from wake_daemon.runtime.logs import Trouble, log
from wake_daemon.times import SECOND

_RETRY_AFTER = SECOND
_MESSAGES_A_STEP = 10

# Wakes wait while mail is written, so a graph that another writer holds is left for later.
_PATIENCE_SECONDS = 0.25


class Courier:
    """Knows when the next message is due, and asks the graph only when the log shows a change."""

    def __init__(self, graph: GraphReader, owner: str | None, clock: Clock) -> None:
        self._graph, self._owner, self._clock = graph, owner, clock
        self._trouble = Trouble("scheduled_mail")
        self._due_at: int | None = None
        self._failed_at: int | None = None
        self._is_outdated = False

    def schedule_changed(self) -> None:
        self._is_outdated = True

    def read_schedule(self) -> None:
        if self._is_outdated:
            found = self._graph.rows(scheduled.EARLIEST)
            self._due_at = scheduled.due_at(found[0][0]) if found else None
            self._is_outdated = False

    def rest(self) -> int | None:
        """How long until it has something to send. None is for ever."""
        if self._due_at is None:
            return None
        now = self._clock()
        held_off = 0 if self._failed_at is None else _RETRY_AFTER - abs(now - self._failed_at)
        return max(0, self._due_at - now, held_off)

    async def send_due(self) -> None:
        if self.rest() != 0:
            return
        try:
            self._due_at = await anyio.to_thread.run_sync(self._write)
        except GRAPH_ERRORS as error:
            self._failed_at = self._clock()
            self._trouble.seen(error)
        else:
            self._trouble.over()

    def _write(self) -> int | None:
        """Return when the next is due."""
        with closing(open_graph(self._graph.path, write=True, patience=_PATIENCE_SECONDS)) as db:
            for _ in range(_MESSAGES_A_STEP):
                outcome = send_next(db, self._owner, self._clock)
                if outcome is None:
                    break
                write = log.info if outcome == "sent" else log.warning
                write("scheduled_mail.due", outcome=outcome)
            earliest = scheduled.earliest(db)
        return scheduled.due_at(earliest) if earliest else None
