"""Delivering the scheduler's alerts, as mail to the owner."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import anyio

from wake_daemon.core.alerts import Alert
from wake_daemon.errors import Refused
from wake_daemon.graph.connection import open_graph
from wake_daemon.graph.reader import GRAPH_ERRORS
from wake_daemon.mailbox.alerts import send_alert
from wake_daemon.runtime.clock import Clock
from wake_daemon.runtime.logs import Trouble
from wake_daemon.times import SECOND

_RETRY_AFTER = 10 * SECOND
_ALERTS_A_STEP = 10

# Wakes wait while an alert is written, so a graph that another writer holds is left for later.
_PATIENCE_SECONDS = 0.25


class AlertSender:
    """Writes alerts into the graph, and holds off for a while when that fails."""

    def __init__(self, graph_path: Path, owner: str, clock: Clock) -> None:
        self._graph_path, self._owner, self._clock = graph_path, owner, clock
        self._trouble = Trouble("alerts")
        self._failed_at: int | None = None

    def rest(self) -> int:
        """How long until it would try again."""
        if self._failed_at is None:
            return 0
        return max(0, _RETRY_AFTER - abs(self._clock() - self._failed_at))

    async def send(self, alerts: Sequence[Alert]) -> Sequence[Alert]:
        """Return those that are now in the graph."""
        if not alerts or self.rest():
            return ()
        batch = alerts[:_ALERTS_A_STEP]
        try:
            await anyio.to_thread.run_sync(self._write, batch)
        except (*GRAPH_ERRORS, Refused) as error:
            self._failed_at = self._clock()
            self._trouble.seen(error)
            return ()
        self._trouble.over()
        return batch

    def _write(self, alerts: Sequence[Alert]) -> None:
        with closing(open_graph(self._graph_path, write=True, patience=_PATIENCE_SECONDS)) as db:
            for alert in alerts:
                send_alert(db, self._owner, alert, self._clock)
