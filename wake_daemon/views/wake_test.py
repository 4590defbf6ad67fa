"""`test-wake`: one signed wake along each of a seat's real routes, without the daemon."""

import shlex
import uuid
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import urlsplit

from wake_daemon.config.settings import Settings
from wake_daemon.delivery.daemon.dispatcher import Dispatcher
from wake_daemon.fields import Json
from wake_daemon.mailbox import presence
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.process.clock import wall_clock
from wake_daemon.scheduling.inputs.answers import Answer, Cause
from wake_daemon.scheduling.inputs.matching import PULSE_PREFIX, pulse_event
from wake_daemon.scheduling.inputs.routes import Route, group_routes
from wake_daemon.scheduling.queues.queue import Entry
from wake_daemon.scheduling.queues.wakes import build_wake
from wake_daemon.storage.daemon_key import DaemonKey, KeyUnusable
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.storage.graph.rows import identities
from wake_daemon.views.advice import WakeStage, advise, no_route_remedy, paused_remedy

_PASSED = {
    WakeStage.CONNECTION: "the receiver answers",
    WakeStage.ROUTE: "it knows the route",
    WakeStage.SIGNATURE: "it accepts the signature",
    WakeStage.AGENT: "the agent is not busy",
    WakeStage.HAND_OVER: "the wake was handed over",
}

_NEW_KEY_REMEDY = (
    "If the daemon's key was lost or rotated, run `wake-daemon key sync` as the receiver's user."
    " A receiver on another machine needs its route exported again."
)


async def try_seat(settings: Settings, name: str) -> Json:
    with closing(open_graph(settings.graph_path)) as db:
        seat = require_seat(db, name)
        routes = group_routes(presence.active_subscriptions(db).get(seat, []))
        paused = any(each.id == seat and each.paused for each in identities(db))
    remedy = no_route_remedy(seat, settings.team)
    steps = [] if routes else [_step("subscription", f"{seat} has no route", remedy)]
    in_team = settings.team is not None and settings.team.has(seat)
    if paused:
        routes, steps = [], [_step("seat", f"{seat} is paused", paused_remedy(seat))]
    async with Dispatcher(settings, wall_clock, publishes_key=False) as dispatcher:
        for route in routes:
            if route.leader.uses_daemon_key and (fault := _key_fault(settings, seat)):
                steps.append(fault)
                continue
            now = wall_clock()
            pulse = pulse_event(0, f"{PULSE_PREFIX}{seat}:test.{uuid.uuid4()}", now)
            wake = build_wake(route.leader, [Entry(0, pulse, now, route.ref)], now)
            steps += _steps(route, await dispatcher.post(route.leader, wake), in_team)
    return {"seat": seat, "ok": all(step["ok"] for step in steps), "steps": steps}


def _key_fault(settings: Settings, seat: str) -> Json | None:
    """The failed step, if this process cannot sign as the daemon does."""
    key = DaemonKey(settings)
    try:
        if command := key.command_for_daemon(f"test-wake {shlex.quote(seat)}"):
            problem = "this command cannot sign: the daemon's key is not in your state folder"
            return _step("key", problem, f"Run `{command}`.")
        key.read_or_create()
    except KeyUnusable as error:
        return _step("key", error.problem, error.remedy)
    return None


def _steps(route: Route, answer: Answer, in_team: bool) -> Iterator[Json]:
    host = urlsplit(route.leader.url).netloc.rpartition("@")[2]
    yield _step("subscription", f"{route.leader.id} leads to {host}")
    failure = answer.failure
    advice = (
        advise(failure.cause, route.seat, route.leader.id, in_team=in_team) if failure else None
    )
    if failure and advice and failure.cause is Cause.WRONG_KEY and route.leader.uses_daemon_key:
        advice = advice._replace(remedy=_NEW_KEY_REMEDY)
    for stage, passed in _PASSED.items():
        name = stage.name.lower().replace("_", "-")
        if failure and advice and stage is advice.stage:
            yield _step(name, f"{advice.cause} ({failure.detail})", advice.remedy)
            return
        yield _step(name, passed)


def _step(name: str, detail: str, remedy: str | None = None) -> Json:
    return {"step": name, "ok": remedy is None, "detail": detail, "remedy": remedy}
