"""`test-wake`: one signed wake along each of a seat's real routes, without the daemon."""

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
from wake_daemon.scheduling.inputs.answers import Answer
from wake_daemon.scheduling.inputs.matching import PULSE_PREFIX, pulse_event
from wake_daemon.scheduling.inputs.routes import Route, group_routes
from wake_daemon.scheduling.queues.queue import Entry
from wake_daemon.scheduling.queues.wakes import build_wake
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
    async with Dispatcher(settings, wall_clock) as dispatcher:
        for route in routes:
            now = wall_clock()
            pulse = pulse_event(0, f"{PULSE_PREFIX}{seat}:test.{uuid.uuid4()}", now)
            wake = build_wake(route.leader, [Entry(0, pulse, now, route.ref)], now)
            steps += _steps(route, await dispatcher.post(route.leader, wake), in_team)
    return {"seat": seat, "ok": all(step["ok"] for step in steps), "steps": steps}


def _steps(route: Route, answer: Answer, in_team: bool) -> Iterator[Json]:
    host = urlsplit(route.leader.url).netloc.rpartition("@")[2]
    yield _step("subscription", f"{route.leader.id} leads to {host}")
    failure = answer.failure
    advice = (
        advise(failure.cause, route.seat, route.leader.id, in_team=in_team) if failure else None
    )
    for stage, passed in _PASSED.items():
        name = stage.name.lower().replace("_", "-")
        if failure and advice and stage is advice.stage:
            yield _step(name, f"{advice.cause} ({failure.detail})", advice.remedy)
            return
        yield _step(name, passed)


def _step(name: str, detail: str, remedy: str | None = None) -> Json:
    return {"step": name, "ok": remedy is None, "detail": detail, "remedy": remedy}
