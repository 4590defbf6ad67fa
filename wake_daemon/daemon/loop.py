"""The daemon's one step, apart from the loop that repeats it, so that tests can call the step.

Everything that decides happens here, in order, on one task; only the POSTs run beside it. That is
why nothing needs a lock, and why all routes that are due share one lookup and one commit.
"""

import random
import sqlite3
from collections.abc import Callable

from wake_daemon.core.coalescing import Timers
from wake_daemon.core.pacing import Answer
from wake_daemon.daemon.engine import Attempt, Engine
from wake_daemon.daemon.intake import Intake
from wake_daemon.daemon.pump import Pump
from wake_daemon.daemon.queues import Queues
from wake_daemon.daemon.report import Report
from wake_daemon.graph.reader import GRAPH_ERRORS, GraphReader
from wake_daemon.runtime.clock import Clock
from wake_daemon.runtime.logs import log
from wake_daemon.state.saved import Saved
from wake_daemon.state.store import RecallFailed, StateStore
from wake_daemon.times import MINUTE, SECOND

_PRUNE_EVERY = 10 * MINUTE
_RETRY_STORAGE = SECOND // 4


class Daemon:
    def __init__(
        self,
        graph: GraphReader,
        store: StateStore,
        saved: Saved,
        timers: Timers,
        clock: Clock,
        luck: Callable[[], float] = random.random,
    ) -> None:
        self._store, self._clock = store, clock
        self.report = Report()
        self.queues = Queues(store, saved, timers, self.report)
        self._engine = Engine(graph, store, self.queues, timers, self.report, self._now, luck)
        intake = Intake(self.queues, self._engine, store, timers, self.report)
        self.pump = Pump(
            graph, store, saved, self.queues, self._engine, intake, self.report, self._now
        )
        self._answers: list[tuple[Attempt, Answer]] = []
        self._latest = saved.latest_time
        self._pruned = 0
        store.note_start(graph.path, timers)

    def answered(self, attempt: Attempt, answer: Answer) -> None:
        """Hand in an answer. It takes effect in the next step."""
        self._answers.append((attempt, answer))

    async def step(self) -> list[Attempt]:
        """Return the wakes to send now. The state file already says that they may have gone.

        While it cannot be written nothing is sent, since a crash would then wake seats twice.
        """
        attempts: list[Attempt] = []
        try:
            await self._record_answers()
            await self._pump()
            attempts = await self._engine.flush()
            if abs(self._latest - self._pruned) >= _PRUNE_EVERY:
                self._pruned = self._latest
                self._store.prune(self._latest)
            await self._store.commit()
        except (sqlite3.Error, RecallFailed) as error:
            self.report.state.seen(error)
            for attempt in attempts:
                self._engine.abandon(attempt)
            return []
        self.report.state.over()
        if self.report.due is not None and self.report.due <= self._latest:
            self.report.write_tallies()
        return attempts

    def rest(self) -> int | None:
        """How long nothing but a commit or an answer calls for a step. None is for ever."""
        if self.report.state.error:
            return _RETRY_STORAGE
        now = self._now()
        times = [at for at in (self._engine.next_look, self.report.due) if at is not None]
        if self.report.graph.error:
            times.append(now + _RETRY_STORAGE)
        elif self.pump.lag or self.queues.owed:
            return 0
        return max(0, min(times) - now) if times else None

    async def finish(self) -> None:
        """Keep the answers that have come, so that the next start does not repeat their wakes."""
        try:
            await self._record_answers()
        except sqlite3.Error as error:
            self.report.state.seen(error)
        self.report.write_tallies()

    async def _record_answers(self) -> None:
        while self._answers:
            self._engine.conclude(*self._answers.pop())
        await self._store.commit()

    async def _pump(self) -> None:
        try:
            await self.pump.step()
        except GRAPH_ERRORS as error:
            self.report.graph.seen(error)
        else:
            self.report.graph.over()

    def _now(self) -> int:
        """The wall clock. When it steps back, timers keep the time that they had left."""
        now = self._clock()
        if now < self._latest:
            log.warning("clock.stepped_back", by_ms=self._latest - now)
            self._engine.shift(now - self._latest, now)
            self.report.write_tallies()
        self._latest = now
        return now
