"""`tune`: the graph's own mail, replayed under a range of timers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from wake_daemon.core.deadlines import window_for
from wake_daemon.core.events import BROADCAST, Event
from wake_daemon.core.fields import Json, Unreadable
from wake_daemon.core.matching import fan_out, mail_events
from wake_daemon.core.queue import Entry
from wake_daemon.core.replay import PredictedWake, replay
from wake_daemon.core.routes import Route, RouteRef, group_routes
from wake_daemon.core.rules import Timers
from wake_daemon.graph import rows, surveys
from wake_daemon.graph.connection import Graph
from wake_daemon.graph.contents import read_message
from wake_daemon.mailbox import presence
from wake_daemon.times import DAY, HOUR, SECOND, format_time, parse_time

LEFT_OUT = (
    "Left out: busy spells, outages, mail that is read before its wake, and events other than mail."
    " A seat without a route counts as subscribed, and a subscription's own window is kept."
)

_WINDOWS = (0, 10, 30, 60, 150, 300, 600)
_NOBODY = RouteRef("", ())

Track = Callable[[Sequence[str]], Iterable[str]]


@dataclass(slots=True)
class _Score:
    wakes: int = 0
    messages: int = 0
    total_delay: int = 0
    worst_delay: int = 0

    def add(self, wake: PredictedWake) -> None:
        self.wakes += 1
        self.messages += len(wake.entries)
        self.total_delay += sum(wake.at - entry.arrived for entry in wake.entries)
        self.worst_delay = max(self.worst_delay, wake.at - wake.entries[0].arrived)


def candidates(current: Timers) -> list[Timers]:
    """Refractory and cap keep the defaults' proportions to the window."""
    scaled = (
        replace(current, window=w * SECOND, refractory=w * 800, hard_cap=max(2 * w, 1) * SECOND)
        for w in _WINDOWS
    )
    return sorted({current, *scaled}, key=lambda t: (t.window, t.refractory, t.hard_cap))


def tune(db: Graph, current: Timers, days: float, now: int, track: Track = iter) -> Json:
    """Over the `days` up to the newest mail. One seat's mail is in memory at a time."""
    last = parse_time(surveys.newest_sent_at(db, format_time(now))) or now
    since, first, messages = max(0, last - round(days * DAY)), last, 0
    scores = {timers: _Score() for timers in candidates(current)}
    subscriptions = presence.active_subscriptions(db)
    seats = {seat.id for seat in rows.identities(db) if seat.is_agent} | subscriptions.keys()
    for seat in track(sorted(seats)):
        events = list(_mail(db, seat, since, last))
        messages += len(events)
        first = min([first, *(event.at for event in events[:1] if event.at)])
        routes: list[Route | None] = [*group_routes(subscriptions.get(seat, []))]
        for route in routes or [None]:
            for timers, score in scores.items():
                for wake in replay(_arrivals(events, route, timers), timers):
                    score.add(wake)
    hours = max((last - first) / HOUR, 1)
    table = [
        _row(timers, score, hours) | {"current": timers == current}
        for timers, score in scores.items()
    ]
    return {"messages": messages, "hours": round(hours, 1), "rows": table, "leftOut": LEFT_OUT}


def _mail(db: Graph, seat: str, since: int, until: int) -> Iterator[Event]:
    span = (format_time(since), format_time(until))
    for message_id, target, message in surveys.mail_between(db, (seat, BROADCAST), *span):
        with suppress(Unreadable):
            for event in mail_events(0, message_id, target, read_message(message) or {}):
                yield from fan_out(event, [seat])


def _arrivals(events: list[Event], route: Route | None, timers: Timers) -> Iterator[Entry]:
    for event in events:
        if event.at is None:
            continue
        if route is None:
            yield Entry(0, event, event.at, _NOBODY, min(timers.window, timers.hard_cap))
        elif wanting := route.wanting(event):
            yield Entry(0, event, event.at, _NOBODY, window_for(wanting, timers))


def variables(timers: Timers) -> dict[str, float]:
    return {
        "WAKE_COALESCE_WINDOW_SECONDS": timers.window / SECOND,
        "WAKE_FLUSH_REFRACTORY_SECONDS": timers.refractory / SECOND,
        "WAKE_FLUSH_HARD_CAP_SECONDS": timers.hard_cap / SECOND,
    }


def _row(timers: Timers, score: _Score, hours: float) -> Json:
    return {
        "variables": variables(timers),
        "wakes": score.wakes,
        "wakesPerHour": round(score.wakes / hours, 2),
        "meanDelaySeconds": round(score.total_delay / max(score.messages, 1) / SECOND, 3),
        "worstDelaySeconds": score.worst_delay / SECOND,
    }
