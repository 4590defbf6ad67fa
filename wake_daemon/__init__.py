"""The public API. Every other module in this package is private.

Every command runs this file first, so each name is imported only when it is asked for.
"""

__version__ = "0.3.0"

TYPE_CHECKING = False  # type checkers take this as true, and `typing` is slow to import
if TYPE_CHECKING:
    from wake_daemon.errors import InvalidWake, WakeDaemonError
    from wake_daemon.scheduling.heartbeat_targets import (
        HeartbeatTargets,
        resolve_swarm_heartbeat_targets,
    )
    from wake_daemon.scheduling.inputs.freshness import (
        MESSAGE_WAKE_MAX_AGE_MS,
        is_message_wake_fresh,
    )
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

_MODULE_OF = {
    "MESSAGE_WAKE_MAX_AGE_MS": "scheduling.inputs.freshness",
    "Digest": "wire.digest",
    "HeartbeatTargets": "scheduling.heartbeat_targets",
    "InvalidWake": "errors",
    "WakeDaemonError": "errors",
    "is_message_wake_fresh": "scheduling.inputs.freshness",
    "resolve_swarm_heartbeat_targets": "scheduling.heartbeat_targets",
    "verify_wake": "wire.verify",
}

if not TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept any misspelt name

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
