"""`status`: the daemon, every seat and every route, at a glance."""

from wake_daemon.core.fields import Json, counted
from wake_daemon.core.holds import RouteState
from wake_daemon.diagnosis.owner import owner_mail
from wake_daemon.diagnosis.seats import seat_views
from wake_daemon.diagnosis.snapshot import RouteView, Snapshot
from wake_daemon.diagnosis.words import ago, concerns_of, soon
from wake_daemon.times import format_time

HEADS = ("SEAT", "STATE", "QUEUE", "NEXT", "LAST WAKE", "PROBLEM")


def status(snapshot: Snapshot) -> Json:
    team, mail = snapshot.settings.team, owner_mail(snapshot)
    return {
        "running": snapshot.running,
        "graph": str(snapshot.settings.graph_path),
        "cursor": snapshot.cursor,
        "head": snapshot.head,
        "lag": snapshot.lag,
        "routes": [describe(view) for view in snapshot.views],
        "seats": [view.as_json() for view in seat_views(snapshot)],
        "owner": mail and mail.as_json(),
        "team": team and {"project": str(team.project), "folder": str(team.folder)},
    }


def describe(view: RouteView) -> Json:
    return {
        "seat": view.route.seat,
        "subscriptionId": view.route.leader.id,
        "state": view.state.value,
        "queued": len(view.entries),
        "nextAttemptAt": view.hold.until and format_time(view.hold.until),
        "lastDeliveryAt": view.pacing.last_delivery and format_time(view.pacing.last_delivery),
        "failures": view.pacing.failures,
        "error": view.error,
        "pace": view.queue.policy.pace.value,
        "followUps": view.queue.follow_ups.count,
    }


def headline(snapshot: Snapshot) -> str:
    place = "It has not read this graph yet."
    if snapshot.lag is not None:
        behind = f"{counted(snapshot.lag, 'row')} behind" if snapshot.lag else "up to date"
        place = f"Cursor {snapshot.cursor}, {behind}."
    return f"The daemon is {'running' if snapshot.running else 'stopped'}. {place}"


def table(snapshot: Snapshot) -> list[tuple[object, ...]]:
    return [
        (
            view.route.seat,
            view.state,
            len(view.entries),
            view.hold.until and soon(view.hold.until, snapshot.now),
            view.pacing.last_delivery and ago(view.pacing.last_delivery, snapshot.now),
            _problem(view),
        )
        for view in snapshot.views
    ]


def _problem(view: RouteView) -> str:
    if view.state is RouteState.STUCK:
        return concerns_of(view)
    return (view.error or "").removeprefix("no connection: ")
