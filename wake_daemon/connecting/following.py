"""Keeping the manifest in step when a route's id or key changes outside `connect`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wake_daemon.core.routes import Route, Subscription, group_routes, read_subscription
from wake_daemon.errors import ConfigError
from wake_daemon.graph import rows
from wake_daemon.mailbox.caller import Caller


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
    from wake_daemon.receiver.manifest import editing  # slow to import, and seldom needed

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
