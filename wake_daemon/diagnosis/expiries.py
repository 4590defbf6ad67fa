"""Unread mail that expired before any wake went out for it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from wake_daemon.core.admission import reason_in_graph
from wake_daemon.core.events import BROADCAST, Event
from wake_daemon.core.fields import Unreadable
from wake_daemon.core.holds import RouteState
from wake_daemon.core.matching import fan_out, mail_events
from wake_daemon.diagnosis.snapshot import Snapshot
from wake_daemon.graph import rows, surveys
from wake_daemon.graph.contents import read_message
from wake_daemon.state import history
from wake_daemon.times import format_time


class Expiry(NamedTuple):
    """One seat's message, and its route's state when it expired. `ok` means that nothing ran."""

    event: Event
    route_state: str | None


def unread_expiries(snapshot: Snapshot) -> list[Expiry]:
    """Mail that has been followed up since is left out: it shows in its route's state."""
    followed = {
        (view.route.seat, each.id)
        for view in snapshot.views
        for each in view.queue.follow_ups.concerns
        if each.announced
    }
    found = {(each.event.seat, each.event.source_id): each for each in _expiries(snapshot)}
    facts = snapshot.facts([each.event for each in found.values()])
    unfollowed = (each for key, each in found.items() if key not in followed)
    return [each for each in unfollowed if not reason_in_graph(each.event, facts)]


def _expiries(snapshot: Snapshot) -> Iterator[Expiry]:
    if snapshot.past is None:
        return
    for since, until in history.lapses(snapshot.past):
        for event in _mail_between(snapshot, since, until):
            is_wanted = any(view.route.wanting(event) for view in snapshot.routes[event.seat])
            if is_wanted and not history.past_of_event(snapshot.past, event.source_id):
                yield Expiry(event, RouteState.OK)
    for past in history.expired_in_queues(snapshot.past):
        node = rows.get_node(snapshot.db, past.source_id, "MESSAGE")
        for queued in mail_events(0, node.id, past.seat, node.properties) if node else ():
            yield Expiry(queued, past.route_state)


def _mail_between(snapshot: Snapshot, since: int, until: int) -> Iterator[Event]:
    seats = sorted({view.route.seat for view in snapshot.views})
    span = (format_time(since), format_time(until))
    for message_id, target, message in surveys.mail_between(
        snapshot.db, (*seats, BROADCAST), *span
    ):
        with suppress(Unreadable):
            for event in mail_events(0, message_id, target, read_message(message) or {}):
                yield from fan_out(event, seats)
