"""Finding and replacing entries among a manifest's routes, which may lead from several graphs."""

from collections.abc import Collection
from pathlib import Path

from wake_daemon.connecting.settings import kept_settings
from wake_daemon.core.fields import Json
from wake_daemon.core.routes import Subscription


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
