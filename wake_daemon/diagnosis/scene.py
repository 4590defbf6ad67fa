"""One look at the graph and the state file together, which `status`, `why` and `doctor` share."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from wake_daemon.core.admission import Facts
from wake_daemon.core.coalescing import due_at, window_for
from wake_daemon.core.events import Claim, Entry, Event
from wake_daemon.core.pacing import Pacing, RouteState
from wake_daemon.core.routes import Route, Subscription, group_routes, read_subscription
from wake_daemon.graph import lookups, rows, surveys
from wake_daemon.graph.connection import Graph, open_graph
from wake_daemon.runtime.settings import Settings
from wake_daemon.state import history
from wake_daemon.state.saved import Saved, read_saved


@dataclass(slots=True)
class RouteView:
    route: Route  # for an invalid subscription, that one alone
    state: RouteState
    pacing: Pacing = field(default_factory=Pacing)
    entries: list[Entry] = field(default_factory=list)
    next_attempt: int | None = None

    @property
    def claim(self) -> Claim:
        return self.route.claim

    @property
    def label(self) -> str:
        """Its state, or `failing` before there are enough failures to change that."""
        return "failing" if self.state is RouteState.OK and self.pacing.failures else self.state

    @property
    def error(self) -> str | None:
        return self.route.leader.problem or self.pacing.error


class Scene:
    def __init__(
        self, settings: Settings, db: Graph, past: sqlite3.Connection | None, now: int
    ) -> None:
        self.settings, self.db, self.past, self.now = settings, db, past, now
        self.running = history.daemon_is_running(settings.state_dir)
        self.started = past and history.read_started(past)
        self.timers = self.started.timers if self.started else settings.timers
        saved = read_saved(past) if past else Saved(None, frozenset(), [], [], 0)
        self.cursor = saved.cursor.log_id if saved.cursor else None
        self.head = surveys.log_head(db)
        self.seats = rows.identities(db)
        self.paused = {seat.id for seat in self.seats if seat.paused}
        self.subscriptions = [
            read_subscription(row.id, row.properties) for row in rows.subscription_rows(db)
        ]
        self.routes: defaultdict[str, list[RouteView]] = defaultdict(list)
        self._lay_out(saved)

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

    def _lay_out(self, saved: Saved) -> None:
        pacings = {record.claim.route_key: record.pacing for record in saved.routes}
        for route in group_routes(self.subscriptions):
            pacing = pacings.get(route.key, Pacing())
            state = pacing.state(paused=route.seat in self.paused)
            self.routes[route.seat].append(RouteView(route, state, pacing))
        for each in self.subscriptions:
            if each.invalid:
                self.routes[each.seat].append(RouteView(Route((each,)), RouteState.INVALID))
        for entry in saved.entries:
            for view in entry.claim.kin(self.routes[entry.event.seat]):
                if wanting := view.route.wanting(entry.event):
                    entry.window = window_for(wanting, self.timers)
                    view.entries.append(entry)
                    break
        for view in self.views:
            if view.entries and not view.state.is_held:
                view.next_attempt = due_at(view.entries, view.pacing, self.timers, self.now)


@contextmanager
def look(settings: Settings, now: int) -> Iterator[Scene]:
    with ExitStack() as stack:
        past = history.open_history(settings.state_dir)
        if past:
            stack.callback(past.close)
        db = stack.enter_context(closing(open_graph(settings.graph_path, patience=5)))
        yield Scene(settings, db, past, now)
