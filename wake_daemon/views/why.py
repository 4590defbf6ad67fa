"""`why`: a short timeline for a message or a seat, ending in what to do."""

import re
from collections.abc import Iterator
from contextlib import suppress

from wake_daemon.errors import Refused
from wake_daemon.fields import Json, clip, counted
from wake_daemon.mailbox.access import require_message, whole_id
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.scheduling.inputs.answers import Outcome
from wake_daemon.scheduling.inputs.events import BROADCAST
from wake_daemon.scheduling.inputs.matching import mail_events
from wake_daemon.storage.graph import mail, rows
from wake_daemon.storage.state import history
from wake_daemon.times import format_time, parse_time
from wake_daemon.views import verdicts
from wake_daemon.views.advice import (
    Trouble,
    cannot_work,
    missing_route,
    next_follow_up,
    route_trouble,
    soon,
    start_remedy,
    why_followed_up,
)
from wake_daemon.views.snapshot import Snapshot
from wake_daemon.views.status import describe
from wake_daemon.views.verdicts import NOTHING, Verdict
from wake_daemon.views.waiting import dead_turn, open_task, waiting_tasks, whose_move

_FLUSHES = 6
_WAKE_IS_COMING = ("queued", "busy", "retrying", "paused", "throttled")
_ORPHAN = Verdict("no-route", "It has no SENT_TO edge, so it is in no inbox.", "Send it again.")


def why(snapshot: Snapshot, typed: str) -> Json:
    """Explain a seat or a message. A name that could be either, such as `abe`, means the seat."""
    if typed.startswith("MESSAGE:"):
        return why_message(snapshot, whole_id(snapshot.db, typed))
    try:
        return why_seat(snapshot, typed)
    except Refused:
        if not re.fullmatch("[0-9a-fA-F-]+", typed):
            raise
    return why_message(snapshot, whole_id(snapshot.db, typed))


def why_message(snapshot: Snapshot, message_id: str) -> Json:
    past = history.past_of_event(snapshot.past, message_id) if snapshot.past else []
    # The daemon's history can outlive the message's own row.
    gone = past and not rows.get_node(snapshot.db, message_id, "MESSAGE")
    message = {} if gone else require_message(snapshot.db, message_id).properties
    seats = sorted(_recipients(snapshot, message_id, message) | {each.seat for each in past})
    events = {seat: mail_events(0, message_id, seat, message) for seat in seats}
    facts = snapshot.facts([event for each in events.values() for event in each])

    def fate(seat: str) -> Json:
        own = [each for each in past if each.seat == seat]
        verdict = (
            _ORPHAN
            if seat not in events
            else (
                verdicts.recorded(own)
                or verdicts.queued(snapshot, seat, message_id)
                or verdicts.unrecorded(snapshot, events[seat], facts)
            )
        )
        pace_class = next((verdicts.class_of(snapshot, e) for e in events.get(seat, ())), None)
        queued = f"Queued as {pace_class}." if pace_class else "Queued."
        timeline = [_moment(each.arrived, queued) for each in own[:1]]
        sent_at = parse_time(message.get("sentAt"))
        if sent_at:
            timeline.insert(0, _moment(sent_at, f"Sent by {clip(message.get('from'))}."))
        timeline.append(_moment(verdict.at, verdict.text))
        follow_up = verdicts.followed_up(snapshot, seat, message_id)
        return {
            "seat": seat,
            "outcome": verdict.outcome,
            "class": pace_class,
            "timeline": timeline + ([_moment(None, follow_up)] if follow_up else []),
            "advice": _follow_up_advice(snapshot, seat) if follow_up else verdict.advice,
        }

    recipients = [*map(fate, seats or [str(message.get("to"))])]
    return {"messageId": message_id, "recipients": recipients} | _with_task(
        snapshot, message_id, message, recipients
    )


def _with_task(snapshot: Snapshot, message_id: str, message: Json, fates: list[Json]) -> Json:
    """The fields that an open task adds or changes: each story then ends in whose move it is."""
    task = open_task(message_id, message)
    if task is None:
        return {"task": None}
    is_stalled = any(each.id == message_id for each in snapshot.stalled_tasks())
    move = whose_move(snapshot, task, is_stalled=is_stalled)

    def continued(fate: Json) -> Json:
        is_on_its_way = task.state == "Submitted" and fate["outcome"] in _WAKE_IS_COMING
        timeline = [*fate["timeline"], _moment(None, _sentence(move))]
        return fate | {"timeline": timeline} | ({} if is_on_its_way else {"advice": move.remedy})

    described = {"state": task.state, "waitsFor": task.waits_for, "stalled": is_stalled}
    return {"task": described, "recipients": [*map(continued, fates)]}


def _sentence(trouble: Trouble) -> str:
    return f"{trouble.cause[0].upper()}{trouble.cause[1:]}."


def why_seat(snapshot: Snapshot, name: str) -> Json:
    seat = name if snapshot.routes.get(name) else require_seat(snapshot.db, name)
    timeline = []
    for at, outcome, count in (
        history.recent_flushes(snapshot.past, seat, _FLUSHES) if snapshot.past else []
    ):
        events, woken = counted(count, "event"), outcome == Outcome.DELIVERED
        timeline.append(
            _moment(at, f"Woken for {events}." if woken else f"Dropped {events}: {outcome}.")
        )
    present = list(_present(snapshot, seat))
    present += _newest_unread(snapshot, seat, explain=not any(remedy for _, remedy in present))
    return {
        "seat": seat,
        "routes": [describe(view) for view in snapshot.routes[seat]],
        "timeline": timeline + [_moment(None, line) for line, _ in present],
        "advice": " ".join(dict.fromkeys(remedy for _, remedy in present if remedy)) or NOTHING,
    }


def _follow_up_advice(snapshot: Snapshot, seat: str) -> str:
    troubles = (route_trouble(view, snapshot.now) for view in snapshot.routes[seat])
    return next((each.remedy for each in troubles if each), NOTHING)


def _moment(at: int | None, text: str) -> Json:
    return {"at": None if at is None else format_time(at), "text": text}


def _recipients(snapshot: Snapshot, message_id: str, message: Json) -> set[str]:
    seats = set(mail.addressees(snapshot.db, message_id))
    if BROADCAST not in seats:
        return seats
    agents = {seat.id for seat in snapshot.seats if seat.is_agent}
    return (agents | {view.route.seat for view in snapshot.views}) - {
        clip(message.get("from"))
    } or seats


def _present(snapshot: Snapshot, seat: str) -> Iterator[tuple[str, str | None]]:
    """Sentences on the seat's present state, each with its remedy if it needs one."""
    if not snapshot.running:
        yield "The daemon is stopped.", start_remedy(snapshot.settings.team)
    blocked = verdicts.full_disk(snapshot)
    if blocked:
        yield blocked.text, blocked.advice
    yield from ((_sentence(each), each.remedy) for each in _held_work(snapshot, seat))
    for view in snapshot.routes[seat]:
        trouble = route_trouble(view, snapshot.now)
        if trouble:
            yield f"Its route is {view.label}: {trouble.cause}.", trouble.remedy
        else:
            yield "Its route is ok.", None
        if view.queue.follow_ups.reasons:
            yield f"It is followed up, as {why_followed_up(view)}.", None
            yield next_follow_up(view, snapshot.now), None
        for sender in sorted(view.queue.wake_history.muted):
            yield f"A loop was cut, so mail from {sender} is news until its next wake.", None
        if view.entries:
            due = view.hold.until and f", next attempt {soon(view.hold.until, snapshot.now)}"
            yield f"{counted(len(view.entries), 'event')} queued{due or ''}.", None
    if snapshot.needs_no_route(seat):
        yield "Its mail waits in the inbox, and heads `wake-daemon status`.", None
    elif not snapshot.takes_mail(seat):
        trouble = missing_route(snapshot, seat)
        yield f"Mail cannot wake it: {trouble.cause}.", trouble.remedy


def _held_work(snapshot: Snapshot, seat: str) -> Iterator[Trouble]:
    if snapshot.takes_mail(seat) and (problem := cannot_work(snapshot, seat)):
        yield problem
    waits = (dead_turn(snapshot, seat), *waiting_tasks(snapshot, only=seat))
    yield from (wait.trouble for wait in waits if wait)


def _newest_unread(
    snapshot: Snapshot, seat: str, *, explain: bool
) -> Iterator[tuple[str, str | None]]:
    unread = mail.Selection(seat, status="unread")
    for newest in mail.list_mail(snapshot.db, unread, 1, 0):
        count = counted(mail.count_mail(snapshot.db, unread), "unread message")
        with suppress(Refused):  # its row is unreadable
            for fate in why_message(snapshot, newest.message_id)["recipients"]:
                if fate["seat"] == seat:
                    yield f"{count}; the newest is {fate['outcome']}.", None
                    if explain and fate["outcome"] not in ("delivered", "queued"):
                        yield fate["timeline"][-1]["text"], fate["advice"]
