"""Subscribing a seat, and giving its route to a receiver. Doing either again changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass

from wake_daemon.connecting.settings import route_settings
from wake_daemon.core.fields import Json
from wake_daemon.core.identities import find_seat, normalise
from wake_daemon.core.routes import WEBHOOK, Route, group_routes
from wake_daemon.graph import rows
from wake_daemon.graph.connection import Graph
from wake_daemon.hosts.base import ConnectOptions
from wake_daemon.mailbox import presence, seats, subscriptions
from wake_daemon.mailbox.caller import Caller

# A grant is rarely worth a turn of its own, so that trigger is left to `subscription add`.
_TRIGGERS = ("SENT_TO_ME", "TASK_STATE_CHANGED")

# No option sets these, or none that must be given each time, so connecting again keeps them.
_KEPT_SETTINGS = ("attemptTimeoutMs", "graceMs", "password")


@dataclass(frozen=True, slots=True)
class Request:
    """What `connect` was asked for: a seat, the receiver's URL, and the agent's host."""

    seat: str
    family: str | None
    url: str
    tuning: Json  # metadata such as `pace`; a field that is None keeps its value
    host: str
    options: ConnectOptions

    @property
    def metadata(self) -> Json:
        return {"url": self.url} | self.tuning


@dataclass(frozen=True, slots=True)
class Connection:
    """A subscribed seat, and the manifest entry that a receiver needs in order to wake it."""

    seat: str
    subscription_id: str
    entry: Json
    has_other_routes: bool


def connect(db: Graph, request: Request, served_here: Collection[str]) -> Connection:
    """A route of the seat's that is already `served_here`, by id, moves to the new URL."""
    # Everything is checked first, so that a refusal leaves nothing written.
    subscriptions.check_metadata(request.metadata)
    settings = route_settings(request.host, request.options)
    name = find_seat(normalise(request.seat), rows.identities(db)) or request.seat
    if request.family:
        seats.add_seat(db, name, request.family)
    caller = Caller(db, seats.require_seat(db, name))
    for route in _routes(caller):
        if route.leader.url != request.url and any(
            each.id in served_here for each in route.subscriptions
        ):
            for each in route.subscriptions:
                subscriptions.update(caller, each.id, None, None, {"url": request.url})
    for trigger in _TRIGGERS:
        joined = subscriptions.subscribe(caller, trigger, None, request.metadata).subscription_id
    routes = _routes(caller)
    leader = next(route.leader for route in routes if joined in route.ref.subscription_ids)
    entry = {"agentIdentity": caller.seat, "signingKey": leader.signing_key} | settings
    return Connection(caller.seat, leader.id, entry, len(routes) > 1)


def disconnect(caller: Caller, routes: Json) -> int:
    """Remove the seat's webhook subscriptions, and its entries among a manifest's routes."""
    own = subscriptions.list_subscriptions(caller)
    doomed = [each.subscription_id for each in own if each.harness_target == WEBHOOK]
    for subscription_id in doomed:
        subscriptions.unsubscribe(caller, subscription_id)
    for old_id in [key for key, entry in routes.items() if entry["agentIdentity"] == caller.seat]:
        del routes[old_id]
    return len(doomed)


def merge_route(routes: Json, subscription_id: str, entry: Json) -> bool:
    """Put an entry among a manifest's routes, and say whether that changed them."""
    before, config = dict(routes), entry.get("adapterConfig", {})
    for old_id, old in before.items():
        # One with the same seat and key is this route under an earlier id.
        if old_id == subscription_id or all(
            old[k] == entry[k] for k in ("agentIdentity", "signingKey")
        ):
            del routes[old_id]
            if old["harnessTargetMetadata"]["adapter"] == entry["harnessTargetMetadata"]["adapter"]:
                config = {
                    k: v for k, v in old.get("adapterConfig", {}).items() if k in _KEPT_SETTINGS
                } | config
    routes[subscription_id] = entry | {"adapterConfig": config}
    return routes != before


def _routes(caller: Caller) -> list[Route]:
    return group_routes(presence.active_subscriptions(caller.db).get(caller.seat, []))
