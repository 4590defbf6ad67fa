"""One look at the graph and the state file together, which `status`, `why` and `doctor` share."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from wake_daemon.core.admission import Facts
from wake_daemon.core.changes import SavedQueues
from wake_daemon.core.events import Event
from wake_daemon.core.holds import BackOff, Hold, Invalid, RouteState, state_of
from wake_daemon.core.pacing import Pacing
from wake_daemon.core.queue import Entry
from wake_daemon.core.roster import RosterUpdate
from wake_daemon.core.routes import Route, Subscription, read_subscription
from wake_daemon.core.scheduler import Scheduler
from wake_daemon.graph import lookups, rows, surveys
from wake_daemon.graph.connection import Graph, open_graph
from wake_daemon.runtime.settings import Settings
from wake_daemon.state import history
from wake_daemon.state.saved import read_place, read_queues


@dataclass(frozen=True, slots=True)
class RouteView:
    """A route as the daemon sees it. An invalid subscription is shown as a route of its own."""

    route: Route
    hold: Hold
    pacing: Pacing = field(default_factory=Pacing)
    entries: list[Entry] = field(default_factory=list)

    @property
    def state(self) -> RouteState:
        return state_of(self.hold)

    @property
    def label(self) -> str:
        """Its state, or `failing` before there are enough failures to change that."""
        failing = isinstance(self.hold, BackOff) and self.state is RouteState.OK
        return "failing" if failing else self.state

    @property
    def error(self) -> str | None:
        failure = self.pacing.failure
        return self.route.leader.problem or (failure.detail if failure else None)


class Snapshot:
    """The daemon's state at one moment, whether or not it is running.

    The routes come from a scheduler of its own, which is given the saved queues and the graph's
    roster, just as a starting daemon's is. What that scheduler would change is thrown away.
    """

    def __init__(
        self, settings: Settings, db: Graph, past: sqlite3.Connection | None, now: int
    ) -> None:
        self.settings, self.db, self.past, self.now = settings, db, past, now
        self.running = history.daemon_is_running(settings.state_dir)
        self.started = history.read_started(past) if past else None
        self.timers = self.started.timers if self.started else settings.timers
        place = read_place(past) if past else None
        self.cursor = place.cursor.log_id if place else None
        self.head = surveys.log_head(db)
        self.seats = rows.identities(db)
        self.subscriptions = [
            read_subscription(row.id, row.properties) for row in rows.subscription_rows(db)
        ]
        self.routes: defaultdict[str, list[RouteView]] = defaultdict(list)  # by seat
        for view in self._views(read_queues(past) if past else SavedQueues()):
            self.routes[view.route.seat].append(view)

    @property
    def lag(self) -> int | None:
        return None if self.cursor is None else max(0, self.head - self.cursor)

    @property
    def views(self) -> list[RouteView]:
        return [view for seat in sorted(self.routes) for view in self.routes[seat]]

    def facts(self, events: Collection[Event]) -> Facts:
        return lookups.as_facts(self.db.execute(*lookups.facts_query(events)))

    def takes_mail(self, seat: str) -> bool:
        own = (each for view in self.routes[seat] for each in view.route.subscriptions)
        return any(each.served and each.trigger == "SENT_TO_ME" for each in own)

    def unserved(self, seat: str) -> list[Subscription]:
        return [each for each in self.subscriptions if each.seat == seat and not each.served]

    def _views(self, saved: SavedQueues) -> Iterator[RouteView]:
        scheduler = Scheduler(saved, self.timers)
        roster = RosterUpdate(
            {each.id: each for each in self.subscriptions},
            {seat.id: seat.paused for seat in self.seats},
            complete=True,
            written=False,
        )
        scheduler.roster_changed(roster, self.now)
        parked: defaultdict[str, list[Entry]] = defaultdict(list)  # by invalid subscription
        for queue in scheduler.queues:
            entries = list(queue.entries.values())
            if queue.route:
                yield RouteView(queue.route, scheduler.hold(queue, self.now), queue.pacing, entries)
            elif queue.invalid:
                parked[queue.invalid.id] += entries
        for each in self.subscriptions:
            if each.invalid:
                yield RouteView(Route((each,)), Invalid(each), entries=parked[each.id])


@contextmanager
def take_snapshot(settings: Settings, now: int) -> Iterator[Snapshot]:
    with ExitStack() as stack:
        past = history.open_history(settings.state_dir)
        if past:
            stack.callback(past.close)
        db = stack.enter_context(closing(open_graph(settings.graph_path, patience=5)))
        yield Snapshot(settings, db, past, now)
