"""Recording an agent's turns from the receiver, in the graph that its route names."""

import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import anyio

from wake_daemon.errors import WakeDaemonError
from wake_daemon.fields import Json
from wake_daemon.mailbox import turns
from wake_daemon.process.clock import Clock
from wake_daemon.process.logs import log
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.storage.graph.connection import Graph, open_graph
from wake_daemon.storage.graph.turn_queries import newest_turn

PROGRESS_EVERY_SECONDS = 60
_PATIENCE_SECONDS = 5


class TurnRecorder:
    """One turn of a seat. Without a `graph`, as on a route from another machine, it does nothing.

    A write that fails is logged and never raised: the agent's work matters more than its record,
    and a turn whose end is not recorded goes stale by itself.
    """

    def __init__(
        self, graph: Path | None, seat: str, source: str, clock: Clock, turn_id: str | None = None
    ) -> None:
        self.id = turn_id or str(uuid.uuid4())
        self._graph, self._seat, self._source, self._clock = graph, seat, source, clock

    async def start(self, at: int | None = None) -> None:
        now = self._clock() if at is None else at
        await self._write(
            lambda db: turns.start(db, self._seat, now, turn_id=self.id, source=self._source)
        )

    async def progress(self) -> None:
        await self._write(lambda db: turns.progress(db, self._seat, self._clock(), turn_id=self.id))

    async def end(
        self, ending: Ending, note: str | None = None, details: Json | None = None
    ) -> None:
        await self._write(
            lambda db: turns.end(
                db, self._seat, self._clock(), ending, turn_id=self.id, note=note, details=details
            )
        )

    async def take_over(self) -> bool:
        """Become the turn that an earlier receiver left active for this source, if there is one."""
        own_id = self.id

        def find(db: Graph) -> None:
            newest = newest_turn(db, self._seat)
            facts = newest.properties if newest else {}
            if (facts.get("status"), facts.get("source")) == ("active", self._source):
                self.id = facts["turnId"]

        await self._write(find)
        return self.id != own_id

    async def cover(self, since: int) -> None:
        """Start the turn as of `since`, or keep it fresh, unless the agent records its own."""
        await self._write(
            lambda db: turns.cover(db, self._seat, since, self._clock(), self.id, self._source)
        )

    async def abort_since(self, since: int, note: str) -> None:
        """Abort this turn, or the one that the agent has recorded in its place."""
        await self._write(lambda db: turns.abort_since(db, self._seat, since, self._clock(), note))

    async def _write(self, change: Callable[[Graph], object]) -> None:
        def write(graph: Path) -> None:
            with closing(open_graph(graph, write=True, patience=_PATIENCE_SECONDS)) as db:
                change(db)

        if self._graph is None:
            return
        try:
            # Shielded, since a turn is often ended by the very cancellation that stops its agent.
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(write, self._graph)
        except (WakeDaemonError, sqlite3.Error, OSError) as error:
            log.warning("turn.not_recorded", seat=self._seat, error=str(error))
