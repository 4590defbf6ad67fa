"""`status`: the daemon and every route, at a glance."""

from wake_daemon.core.fields import Json, counted
from wake_daemon.diagnosis.scene import RouteView, Scene
from wake_daemon.diagnosis.words import ago, soon
from wake_daemon.times import format_time

HEADS = ("SEAT", "STATE", "QUEUE", "NEXT", "LAST WAKE", "PROBLEM")


def status(scene: Scene) -> Json:
    return {
        "running": scene.running,
        "graph": str(scene.settings.graph_path),
        "cursor": scene.cursor,
        "head": scene.head,
        "lag": scene.lag,
        "routes": [describe(view) for view in scene.views],
    }


def describe(view: RouteView) -> Json:
    return {
        "seat": view.route.seat,
        "subscriptionId": view.route.leader.id,
        "state": view.state.value,
        "queued": len(view.entries),
        "nextAttemptAt": view.next_attempt and format_time(view.next_attempt),
        "lastDeliveryAt": view.pacing.last_delivery and format_time(view.pacing.last_delivery),
        "failures": view.pacing.failures,
        "error": view.error,
    }


def headline(scene: Scene) -> str:
    place = "It has not read this graph yet."
    if scene.lag is not None:
        behind = f"{counted(scene.lag, 'row')} behind" if scene.lag else "up to date"
        place = f"Cursor {scene.cursor}, {behind}."
    return f"The daemon is {'running' if scene.running else 'stopped'}. {place}"


def table(scene: Scene) -> list[tuple[object, ...]]:
    return [
        (
            view.route.seat,
            view.state,
            len(view.entries),
            view.next_attempt and soon(view.next_attempt, scene.now),
            view.pacing.last_delivery and ago(view.pacing.last_delivery, scene.now),
            (view.error or "").removeprefix("no connection: "),
        )
        for view in scene.views
    ]
