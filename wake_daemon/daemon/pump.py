"""Following the graph's log: one bounded page a step."""

from wake_daemon.core.cursor import Cursor, Loss, relocate
from wake_daemon.core.events import Bucket, Event
from wake_daemon.daemon.engine import Engine
from wake_daemon.daemon.intake import Intake
from wake_daemon.daemon.queues import Queues
from wake_daemon.daemon.report import Report
from wake_daemon.graph import lookups
from wake_daemon.graph.changes import Changes, sort_rows
from wake_daemon.graph.log import Page, holds, log_bounds, read_page
from wake_daemon.graph.reader import GraphReader
from wake_daemon.graph.sieve import Sieve
from wake_daemon.runtime.clock import Clock
from wake_daemon.state.saved import Saved
from wake_daemon.state.store import StateStore


class Pump:
    """A step that fails moves no cursor, and repeating one queues nothing twice."""

    def __init__(
        self,
        graph: GraphReader,
        store: StateStore,
        saved: Saved,
        queues: Queues,
        engine: Engine,
        intake: Intake,
        report: Report,
        clock: Clock,
    ) -> None:
        self._graph, self._store, self._queues, self._engine = graph, store, queues, engine
        self._intake, self._report, self._clock = intake, report, clock
        self.cursor = saved.cursor
        self.head = 0
        self.settled = False  # the cursor has been checked against the graph
        self._grants, self._graph_id = saved.grants, saved.graph_id
        self._head_at_start, self._level_at = 0, saved.level_at
        self._sieve = Sieve(graph)

    @property
    def lag(self) -> int:
        return max(0, self.head - self.cursor.log_id) if self.cursor else 0

    async def step(self) -> None:
        await self._graph.refresh(busy=self.lag > 0)
        if not (self.settled and self.cursor and self._graph.identity == self._graph_id):
            return await self._settle()
        level_at = min(self._level_at, self._clock())
        if not await self._sieve.step(self.cursor.log_id, self.head, self._grants, level_at):
            return None
        page = await read_page(self._graph, self.cursor, self._grants)
        if page is None:
            await self._graph.close()
            await self._graph.refresh()
            return await self._settle()
        self.head = page.head
        if page.rows:
            await self._take(page)
        # At the head, so that mail which is also in the log is queued from there, in its order.
        if self._queues.owed and not self.lag:
            await self._catch_up(page.end.log_id)
        return None

    async def _take(self, page: Page) -> None:
        now = self._clock()
        changes = sort_rows(page.rows, now)
        self._apply(changes, now, written=True)
        new_grants = {
            e.source_id for e in changes.events if e.bucket is Bucket.GRANT
        } - self._grants

        def is_news(event: Event) -> bool:
            return event.bucket is not Bucket.GRANT or event.source_id in new_grants

        news = filter(is_news, changes.events)
        await self._intake.offer(news, now, late_until=self._head_at_start)
        if new_grants or changes.deleted_edges:
            self._set_grants((self._grants | new_grants) - changes.deleted_edges)
        self._move(page.end, page.head)

    async def _settle(self) -> None:
        """Check the cursor, and place it anew if the log does not go on from there."""
        async with self._graph.snapshot():
            oldest_id, head = await log_bounds(self._graph)
            roster = await lookups.read_roster(self._graph)
            roster.subscriptions = (
                dict.fromkeys(self._queues.subscription_ids) | roster.subscriptions
            )
            roster.paused = dict.fromkeys(self._queues.paused, False) | roster.paused
            cursor, loss = self.cursor, None
            same_graph = self._graph.identity == self._graph_id
            if not (cursor and same_graph and await holds(self._graph, cursor)):
                cursor, loss = relocate(cursor, oldest_id, head, same_graph=same_graph)
            self._apply(roster, self._clock(), written=loss is not None, everyone=True)
            if loss:
                await self._recover(head, loss, cursor)
        self._move(cursor, head.log_id)
        self._head_at_start, self._sieve = head.log_id, Sieve(self._graph)
        self.settled = True

    async def _recover(self, head: Cursor, loss: Loss, cursor: Cursor) -> None:
        grants = await lookups.read_grants(self._graph)
        self._queues.owed.update(queue for queue in self._queues if queue.route)
        await self._catch_up(head.log_id)
        self._set_grants(grants)
        self._report.cursor_lost(loss, self.cursor, cursor)

    async def _catch_up(self, log_id: int) -> None:
        owed, now = self._queues.owed, self._clock()
        mail = await lookups.read_waiting_mail(self._graph, {q.seat for q in owed}, log_id, now)
        await self._intake.drop_announced(owed, now)
        await self._intake.offer(mail, now, late_until=log_id, only=owed)
        for queue in owed:
            queue.caught_up = queue.route.fingerprint if queue.route else ""
            self._queues.save(queue)
        owed.clear()

    def _apply(self, changes: Changes, now: int, *, written: bool, everyone: bool = False) -> None:
        self._report.unreadable(changes.unreadable, now)
        seats = self._queues.learn(changes.subscriptions)
        if everyone:
            seats.update(self._queues.seats)
        for seat, paused in changes.paused.items():
            if paused != (seat in self._queues.paused):
                self._queues.paused ^= {seat}
                self._report.paused(seat, paused=paused)
                seats.add(seat)
        for seat in seats:
            self._engine.regroup(seat, changes.subscriptions.keys() if written else set(), now)

    def _set_grants(self, grants: frozenset[str]) -> None:
        self._store.change_grants(grants - self._grants, self._grants - grants)
        self._grants = grants

    def _move(self, cursor: Cursor, head: int) -> None:
        self.cursor, self.head, self._graph_id = cursor, head, self._graph.identity
        if not self.lag:
            self._level_at = self._clock()
        self._store.move_cursor(cursor, self._graph_id, self._level_at)
