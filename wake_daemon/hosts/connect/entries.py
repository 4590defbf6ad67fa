"""Finding and replacing a manifest's entries, and keeping them in step with the graph."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from wake_daemon.errors import ConfigError, Refused
from wake_daemon.fields import Json
from wake_daemon.hosts.connect.options import kept_settings
from wake_daemon.hosts.manifest import editing
from wake_daemon.mailbox import presence, subscriptions
from wake_daemon.mailbox.caller import Caller
from wake_daemon.scheduling.inputs.routes import (
    Route,
    Subscription,
    group_routes,
    read_subscription,
)
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph


def entries_of(routes: Json, seat: str, own: Collection[Subscription], graph: Path) -> list[str]:
    """The ids of this graph's entries for a seat. Another project may have a seat of that name."""
    ids, keys = {each.id for each in own}, {each.signing_key for each in own}
    return [
        entry_id
        for entry_id, entry in routes.items()
        if entry["agentIdentity"] == seat
        and (
            entry_id in ids
            or entry.get("signingKey") in keys
            or entry.get("adapterConfig", {}).get("graph") == str(graph)
        )
    ]


def merge_route(routes: Json, subscription_id: str, entry: Json) -> bool:
    """Put an entry among a manifest's routes, and say whether that changed them."""
    before, config = dict(routes), entry.get("adapterConfig", {})
    for old_id, old in before.items():
        # One with the same seat and HMAC key is this route under an earlier id. A public key says
        # no such thing, since all of a daemon's routes share it.
        same_key = entry.get("signingKey") and all(
            old.get(name) == entry[name] for name in ("agentIdentity", "signingKey")
        )
        if old_id == subscription_id or same_key:
            del routes[old_id]
            config = kept_settings(old, entry["harnessTargetMetadata"]["adapter"]) | config
    routes[subscription_id] = entry | {"adapterConfig": config}
    return routes != before


def sync_public_key(
    db: Graph, routes: Json, public_key: str
) -> tuple[list[Subscription], list[Subscription]]:
    """Put the daemon's public key into the entry of each route that the daemon signs with its key.

    The result is the leaders of the routes whose entry changed, and of those that have none here.
    """
    updated, elsewhere = [], []
    for own in presence.active_subscriptions(db).values():
        for leader in (route.leader for route in group_routes(own) if route.leader.uses_daemon_key):
            if leader.id not in routes:
                elsewhere.append(leader)
            elif routes[leader.id].get("publicKey") != public_key:
                routes[leader.id] = _with_key(routes[leader.id], {"publicKey": public_key})
                updated.append(leader)
    return updated, elsewhere


def adopt_daemon_key(caller: Caller, routes: Json, public_key: str) -> list[str]:
    """Move the seat's routes that have an entry here to the daemon's key, and return their ids."""
    ids = [route.leader.id for route in _routes(caller) if route.leader.id in routes]
    if not ids:
        raise Refused(
            f"{caller.seat} has no route in this machine's manifest. For a receiver elsewhere,"
            " disconnect the seat, and export its route again"
        )
    for each in ids:
        subscriptions.drop_hmac_key(caller, each)
        routes[each] = _with_key(routes[each], {"publicKey": public_key})
    return ids


def _with_key(entry: Json, key: Json) -> Json:
    return {name: entry[name] for name in entry if name not in ("signingKey", "publicKey")} | key


@contextmanager
def manifest_following(caller: Caller, manifest: Path) -> Iterator[list[str]]:
    """Around a change to a seat's subscriptions. After it, the list says what is left to do."""
    before, todo = _routes(caller), list[str]()
    yield todo
    for new in _routes(caller):
        for old in before:
            was, now = old.leader, new.leader
            if old.key == new.key and (was.id, was.signing_key) != (now.id, now.signing_key):
                todo += _follow(manifest, was, now)


def _follow(manifest: Path, old: Subscription, new: Subscription) -> list[str]:
    problem = f"{manifest} does not have this route"
    try:
        if os.path.exists(manifest):  # noqa: PTH110
            with editing(manifest) as routes:
                if old.id in routes:
                    entry = routes.pop(old.id)
                    hmac_key = {"signingKey": new.signing_key}
                    routes[new.id] = entry if new.uses_daemon_key else _with_key(entry, hmac_key)
                    return []
    except (ConfigError, OSError) as error:
        problem = str(error)
    need = "the new key" if old.id == new.id else f"the route's new id, {new.id}"
    return [
        f"{new.seat} is not woken until its receiver has {need} ({problem})."
        " If `wake-daemon connect` set it up, run that again."
    ]


def _routes(caller: Caller) -> list[Route]:
    found = rows.subscription_rows(caller.db, caller.seat)
    return group_routes(read_subscription(row.id, row.properties) for row in found)
