"""`why`: a short timeline for a message or a seat, ending in what to do."""

from collections.abc import Iterator
from contextlib import suppress

from wake_daemon.core.events import BROADCAST
from wake_daemon.core.fields import Json, clip, counted
from wake_daemon.core.matching import mail_events
from wake_daemon.core.pacing import Outcome
from wake_daemon.diagnosis import verdicts
from wake_daemon.diagnosis.scene import Scene
from wake_daemon.diagnosis.status import describe
from wake_daemon.diagnosis.verdicts import NOTHING, Verdict
from wake_daemon.diagnosis.words import START_THE_DAEMON, missing_route, route_trouble, soon
from wake_daemon.errors import Refused
from wake_daemon.graph import mail, rows
from wake_daemon.mailbox.access import require_message
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.state import history
from wake_daemon.times import format_time, parse_time

_FLUSHES = 6
_ORPHAN = Verdict("no-route", "It has no SENT_TO edge, so it is in no inbox.", "Send it again.")


def why_message(scene: Scene, message_id: str) -> Json:
    past = history.past_of_event(scene.past, message_id) if scene.past else []
    # The record can outlive the message's own row.
    gone = past and not rows.get_node(scene.db, message_id, "MESSAGE")
    message = {} if gone else require_message(scene.db, message_id).properties
    seats = sorted(_recipients(scene, message_id, message) | {each.seat for each in past})
    events = {seat: mail_events(0, message_id, seat, message) for seat in seats}
    facts = scene.facts([event for each in events.values() for event in each])

    def fate(seat: str) -> Json:
        own = [each for each in past if each.seat == seat]
        verdict = (
            _ORPHAN
            if seat not in events
            else (
                verdicts.recorded(own)
                or verdicts.queued(scene, seat, message_id)
                or verdicts.unrecorded(scene, events[seat], facts)
            )
        )
        timeline = [_moment(each.arrived, "Queued.") for each in own[:1]]
        if sent_at := parse_time(message.get("sentAt")):
            timeline.insert(0, _moment(sent_at, f"Sent by {clip(message.get('from'))}."))
        timeline.append(_moment(verdict.at, verdict.text))
        return {
            "seat": seat,
            "outcome": verdict.outcome,
            "timeline": timeline,
            "advice": verdict.advice,
        }

    return {"messageId": message_id, "recipients": [*map(fate, seats or [str(message.get("to"))])]}


def why_seat(scene: Scene, name: str) -> Json:
    seat = name if scene.routes.get(name) else require_seat(scene.db, name)
    timeline = []
    for at, outcome, count in (
        history.recent_flushes(scene.past, seat, _FLUSHES) if scene.past else []
    ):
        events, woken = counted(count, "event"), outcome == Outcome.DELIVERED
        timeline.append(
            _moment(at, f"Woken for {events}." if woken else f"Dropped {events}: {outcome}.")
        )
    present = list(_present(scene, seat))
    present += _newest_unread(scene, seat, explain=not any(remedy for _, remedy in present))
    return {
        "seat": seat,
        "routes": [describe(view) for view in scene.routes[seat]],
        "timeline": timeline + [_moment(None, line) for line, _ in present],
        "advice": " ".join(dict.fromkeys(remedy for _, remedy in present if remedy)) or NOTHING,
    }


def _moment(at: int | None, text: str) -> Json:
    return {"at": None if at is None else format_time(at), "text": text}


def _recipients(scene: Scene, message_id: str, message: Json) -> set[str]:
    seats = set(mail.addressees(scene.db, message_id))
    if BROADCAST not in seats:
        return seats
    agents = {seat.id for seat in scene.seats if seat.is_agent}
    return (agents | {view.route.seat for view in scene.views}) - {
        clip(message.get("from"))
    } or seats


def _present(scene: Scene, seat: str) -> Iterator[tuple[str, str | None]]:
    """What holds now, each with its remedy if it needs one."""
    if not scene.running:
        yield "The daemon is stopped.", START_THE_DAEMON
    for view in scene.routes[seat]:
        trouble = route_trouble(view, scene.now)
        if trouble:
            yield f"Its route is {view.label}: {trouble.cause}.", trouble.remedy
        else:
            yield "Its route is ok.", None
        if view.entries:
            due = view.next_attempt and f", next attempt {soon(view.next_attempt, scene.now)}"
            yield f"{counted(len(view.entries), 'event')} queued{due or ''}.", None
    if not scene.takes_mail(seat):
        trouble = missing_route(scene, seat)
        yield f"Mail cannot wake it: {trouble.cause}.", trouble.remedy


def _newest_unread(scene: Scene, seat: str, *, explain: bool) -> Iterator[tuple[str, str | None]]:
    unread = mail.Selection(seat, status="unread")
    for newest in mail.list_mail(scene.db, unread, 1, 0):
        count = counted(mail.count_mail(scene.db, unread), "unread message")
        with suppress(Refused):  # its row is unreadable
            for fate in why_message(scene, newest.message_id)["recipients"]:
                if fate["seat"] == seat:
                    yield f"{count}; the newest is {fate['outcome']}.", None
                    if explain and fate["outcome"] not in ("delivered", "queued"):
                        yield fate["timeline"][-1]["text"], fate["advice"]
