"""Routes, times and remedies in plain words."""

from typing import NamedTuple

from wake_daemon.core.pacing import RouteState
from wake_daemon.diagnosis.advice import advise, no_route_remedy, paused_remedy
from wake_daemon.diagnosis.scene import RouteView, Scene
from wake_daemon.state.history import Past
from wake_daemon.times import DAY, HOUR, MINUTE, SECOND

START_THE_DAEMON = "Start the daemon: `wake-daemon run`, or its systemd unit."


class Trouble(NamedTuple):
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
    """Why wakes do not get through on a route, if they do not."""
    seat, leader, pacing = view.route.seat, view.route.leader, view.pacing
    if view.state is RouteState.INVALID:
        return Trouble(
            f"its subscription {leader.id} is invalid: {leader.problem}",
            f"Run `wake-daemon subscription remove {leader.id} --as {seat}`, and connect it again.",
        )
    if view.state is RouteState.PAUSED:
        return Trouble("the seat is paused", paused_remedy(seat))
    detail = "seat-busy" if view.state is RouteState.BUSY else pacing.error
    if detail is None:
        return None
    advice = advise(detail, seat, leader.id)
    if view.state is RouteState.DEGRADED and not view.entries:
        cause = f"{advice.cause} ({detail}, last tried {ago(pacing.answered_at or now, now)})"
        return Trouble(cause, f"{advice.remedy} If that is done, its next wake clears this.")
    since = pacing.busy_since or pacing.failing_since or pacing.answered_at or now
    evidence = f"{pacing.error}, " if pacing.error else ""
    cause = f"{advice.cause} ({evidence}for {duration(max(0, now - since))})"
    return Trouble(cause, advice.remedy)


def held_because(past: Past) -> str:
    known = past.route_state in (RouteState.BUSY, RouteState.PAUSED)
    return f"the seat was {past.route_state if known else 'unreachable'}"


def missing_route(scene: Scene, seat: str) -> Trouble:
    """For a seat that no served subscription wakes for mail."""
    for view in scene.routes[seat]:
        if view.state is RouteState.INVALID and (trouble := route_trouble(view, scene.now)):
            return trouble
    for each in scene.unserved(seat):
        if each.webhook:
            resume = f"Run `wake-daemon subscription resume {each.id} --as {seat}`."
            return Trouble("its subscription is not active", resume)
    return Trouble("it has no subscription to its mail", no_route_remedy(seat))
