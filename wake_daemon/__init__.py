"""The public API. Every other module in this package is private."""

from wake_daemon.core.freshness import MESSAGE_WAKE_MAX_AGE_MS, is_message_wake_fresh
from wake_daemon.core.heartbeat import HeartbeatTargets, resolve_swarm_heartbeat_targets
from wake_daemon.errors import InvalidWake, WakeDaemonError
from wake_daemon.wire.digest import Digest
from wake_daemon.wire.verify import verify_wake

__all__ = [
    "MESSAGE_WAKE_MAX_AGE_MS",
    "Digest",
    "HeartbeatTargets",
    "InvalidWake",
    "WakeDaemonError",
    "is_message_wake_fresh",
    "resolve_swarm_heartbeat_targets",
    "verify_wake",
]
