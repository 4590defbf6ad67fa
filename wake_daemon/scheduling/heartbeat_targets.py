"""Which seats the heartbeat checks, by the settings."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from wake_daemon.scheduling.inputs.identities import ME, normalise


class HeartbeatTargets(NamedTuple):
    """The seats that the heartbeat checks, and why those."""

    targets: list[str]
    reason: str
    warning: bool = False  # whether the settings hold a mistake


def resolve_swarm_heartbeat_targets(
    *,
    self_identity: str | None = None,
    explicit_targets: Iterable[str] = (),
    target_source: str | None = None,
    active_team: Iterable[str] = (),
    active_subscribers: Iterable[str] | None = None,
    active_participants: Iterable[str] = (),
) -> HeartbeatTargets:
    """The seats to check, as unique `@` ids, and why.

    `active_subscribers` is None when nothing can provide them.
    """
    own = _seats([self_identity or ""])
    me = own[0] if own else None
    if explicit := [name for name in explicit_targets if name.strip()]:
        odd = [name for name in explicit if not _seats([name], me)]
        reason = "listed in WAKE_HEARTBEAT_TARGETS" + (f", where {odd} name no seat" if odd else "")
        return HeartbeatTargets(_seats(explicit, me), reason, warning=bool(odd))
    alone = (
        "the daemon's own identity"
        if own
        else "no identity: set WAKE_AGENT_IDENTITY, or set WAKE_HEARTBEAT_TARGET_SOURCE to disabled"
    )
    match (target_source or "").strip().lower():
        case "" | "self":
            return HeartbeatTargets(own, alone)
        case "disabled":
            return HeartbeatTargets([], "WAKE_HEARTBEAT_TARGET_SOURCE is disabled")
        case "active-local-team":
            return HeartbeatTargets(_seats(active_team), "the graph's active agent seats")
        case "active-subscribers" if active_subscribers is not None:
            seats = _seats([*own, *active_subscribers])
            return HeartbeatTargets(
                seats, "the seats with an active subscription, and the daemon's own"
            )
        case "active-a2a-participants":
            return HeartbeatTargets(
                _seats([*own, *active_participants]),
                "the seats that sent or got mail in the last three hours, and the daemon's own",
            )
        case "active-subscribers":
            problem = "nothing provides the active subscribers"
        case _:
            problem = f"unknown WAKE_HEARTBEAT_TARGET_SOURCE {target_source!r}"
    return HeartbeatTargets(own, f"{problem}, so as for self: {alone}", warning=True)


def _seats(names: Iterable[str], me: str | None = None) -> list[str]:
    normalised = dict.fromkeys(normalise(name, me) for name in names)
    return [name for name in normalised if re.fullmatch(r"@\S+", name) and name != ME]
