"""The list of hosts. Each is the `HOST` of the file with its name, and is loaded when asked for.

The command line reads the names for its help, and must not pay for the hosts' libraries to do so.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wake_daemon.hosts.base import Adapter, Host

# The values of `connect --host`: particular programs first, and the general ways last.
HOST_NAMES = ("tmux", "claude-code", "codex", "opencode", "openclaw", "exec", "wait", "print")

# The hosts whose file defines an adapter. Each of the others uses one of theirs.
_DEFINE_AN_ADAPTER = ("print", "exec", "wait", "tmux", "opencode", "openclaw")


def load_host(name: str) -> "Host":
    """The host with one of `HOST_NAMES`."""
    host: Host = import_module(f"wake_daemon.hosts.{name.replace('-', '_')}").HOST
    return host


@cache
def adapters() -> "dict[str, type[Adapter]]":
    """Every adapter, by the name that a manifest gives it."""
    kinds = [load_host(name).adapter for name in _DEFINE_AN_ADAPTER]
    return {kind.name: kind for kind in kinds}


def setup_text(adapter: "Adapter", seat: str) -> list[str]:
    """What the user must still do before a route with this adapter can wake its seat.

    A route names its adapter and not its host, so this is the text of every host that uses the
    adapter, with the general one first.
    """
    hosts = [load_host(name) for name in reversed(HOST_NAMES)]
    return [line for host in hosts if host.adapter is type(adapter) for line in host.setup(seat)]
