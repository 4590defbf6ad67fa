"""Finding and replacing a manifest's entries, and keeping them in step with the graph."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from wake_daemon.errors import ConfigError
from wake_daemon.fields import Json
from wake_daemon.hosts.connect.options import kept_settings
from wake_daemon.mailbox.caller import Caller
from wake_daemon.scheduling.inputs.routes import (
    Route,
    Subscription,
    group_routes,
    read_subscription,
)
from wake_daemon.storage.graph import rows


def entries_of(routes: Json, seat: str, own: Collection[Subscription], graph: Path) -> list[str]:
    """The ids of this graph's entries for a seat. Another project may have a seat of that name."""
    ids, keys = {each.id for each in own}, {each.signing_key for each in own}
    return [
        entry_id
        for entry_id, entry in routes.items()
        if entry["agentIdentity"] == seat
        and (
            entry_id in ids
            or entry["signingKey"] in keys
            or entry.get("adapterConfig", {}).get("graph") == str(graph)
        )
    ]


def merge_route(routes: Json, subscription_id: str, entry: Json) -> bool:
    """Put an entry among a manifest's routes, and say whether that changed them."""
    before, config = dict(routes), entry.get("adapterConfig", {})
    for old_id, old in before.items():
        # One with the same seat and key is this route under an earlier id.
        same_key = all(old[name] == entry[name] for name in ("agentIdentity", "signingKey"))
        if old_id == subscription_id or same_key:
            del routes[old_id]
            config = kept_settings(old, entry["harnessTargetMetadata"]["adapter"]) | config
    routes[subscription_id] = entry | {"adapterConfig": config}
    return routes != before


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
    from wake_daemon.hosts.manifest import editing  # slow to import, and seldom needed

    problem = f"{manifest} does not have this route"
    try:
        if os.path.exists(manifest):  # noqa: PTH110
            with editing(manifest) as routes:
                if old.id in routes:
                    routes[new.id] = routes.pop(old.id) | {"signingKey": new.signing_key}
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
