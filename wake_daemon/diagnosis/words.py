"""Routes, times and remedies in plain words."""

from typing import NamedTuple, assert_never

from wake_daemon.core import holds
from wake_daemon.core.answers import Cause
from wake_daemon.core.concerns import follow_up_due_at
from wake_daemon.core.fields import counted
from wake_daemon.core.follow_ups import Source
from wake_daemon.core.holds import RouteState
from wake_daemon.diagnosis.advice import advise, no_route_remedy, paused_remedy
from wake_daemon.diagnosis.snapshot import RouteView, Snapshot
from wake_daemon.times import DAY, HOUR, MINUTE, SECOND


class Trouble(NamedTuple):
    """What is wrong, as a clause, and what to do, as a sentence."""

    cause: str
    remedy: str


def duration(ms: float) -> str:
    for unit, name, from_ in (
        (DAY, "d", 2 * DAY),
        (HOUR, "h", 2 * HOUR),
        (MINUTE, "min", 2 * MINUTE),
    ):
        if ms >= from_:
            return f"{ms / unit:.0f} {name}"
    return f"{ms / SECOND:.0f} s"


def ago(moment: int, now: int) -> str:
    return f"{duration(max(0, now - moment))} ago"


def soon(moment: int, now: int) -> str:
    return f"in {duration(moment - now)}" if moment - now >= SECOND / 2 else "now"


def route_trouble(view: RouteView, now: int) -> Trouble | None:
    """What is behind a route's state, unless all is well."""
    if view.state is not RouteState.STUCK:
        return hold_trouble(view, now)
    cause = f"{concerns_of(view)} after {counted(view.queue.follow_ups.count, 'follow-up')}"
    return Trouble(cause, "Check its model, its usage limit and its mail tools.")


def concerns_of(view: RouteView) -> str:
    """What a route is followed up for, as a clause."""
    follow_ups = view.queue.follow_ups
    unread = len(follow_ups.message_ids)
    parts = [f"it has not read {counted(unread, 'message')}"] if unread else []
    if follow_ups.source is Source.TURN:
        parts.append("no turn has finished the mail that it read")
    return ", and ".join(parts)


def next_follow_up(view: RouteView, now: int) -> str:
    due = follow_up_due_at(view.queue, now)
    if due is not None:
        return f"The next follow-up is {soon(due, now)}."
    return "Follow-ups have ended." if view.state is RouteState.STUCK else "A follow-up waits."


def hold_trouble(view: RouteView, now: int) -> Trouble | None:
    """Why wakes do not get through on a route, if they do not."""
    seat, leader, hold = view.route.seat, view.route.leader, view.hold
    match hold:
        case holds.Timer():
            return None
        case holds.Invalid():
            remove = f"wake-daemon subscription remove {leader.id} --as {seat}"
            cause = f"its subscription {leader.id} is invalid: {leader.problem}"
            again = "restart `wake-daemon up`" if view.in_team else "connect it again"
            return Trouble(cause, f"Run `{remove}`, and {again}.")
        case holds.Paused():
            return Trouble("the seat is paused", paused_remedy(seat))
        case holds.Working():
            cause = f"the agent is in a turn (for {duration(max(0, now - hold.since))})"
            return Trouble(cause, "Wait for its turn to end. Mail of high priority goes at once.")
        case holds.Throttled():
            spent, free = counted(hold.max_wakes, "wake"), soon(hold.next_free_wake, now)
            cause = f"it has had its {spent} for the past hour, and the next is free {free}"
            setting = "max-wakes in wake.toml" if view.in_team else "--max-wakes"
            return Trouble(cause, f"Wait, or raise its {setting}. The owner's mail passes.")
        case holds.Busy():
            advice = advise(Cause.BUSY, seat, leader.id, in_team=view.in_team)
            return Trouble(
                f"{advice.cause} (for {duration(max(0, now - hold.since))})", advice.remedy
            )
        case holds.BackOff() if view.state is RouteState.DEGRADED and not view.entries:
            advice = advise(hold.failure.cause, seat, leader.id, in_team=view.in_team)
            cause = (
                f"{advice.cause} ({hold.failure.detail}, last tried {ago(hold.last_tried, now)})"
            )
            return Trouble(cause, f"{advice.remedy} If that is done, its next wake clears this.")
        case holds.BackOff() | holds.Gone():
            advice = advise(hold.failure.cause, seat, leader.id, in_team=view.in_team)
            evidence = f"{hold.failure.detail}, for {duration(max(0, now - hold.since))}"
            return Trouble(f"{advice.cause} ({evidence})", advice.remedy)
        case _:
            assert_never(hold)


def held_because(route_state: str | None) -> str:
    """Why mail expired on a route in this state."""
    if route_state == RouteState.OK:
        return "the machine slept or the daemon was stopped"
    known = route_state in (RouteState.BUSY, RouteState.PAUSED, RouteState.THROTTLED)
    return f"the seat was {route_state if known else 'unreachable'}"


def missing_route(snapshot: Snapshot, seat: str) -> Trouble:
    """For a seat that no served subscription wakes for mail."""
    for view in snapshot.routes[seat]:
        if view.state is RouteState.INVALID and (trouble := route_trouble(view, snapshot.now)):
            return trouble
    for each in snapshot.unserved(seat):
        if each.webhook:
            resume = f"Run `wake-daemon subscription resume {each.id} --as {seat}`."
            return Trouble("its subscription is not active", resume)
    remedy = no_route_remedy(seat, snapshot.settings.team)
    if snapshot.needs_no_route(seat):
        return Trouble("the owner's mail waits in the inbox", remedy)
    return Trouble("it has no subscription to its mail", remedy)
