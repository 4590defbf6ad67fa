"""The list of hosts. Each is the `HOST` of the file with its name, and is loaded when asked for.

The command line reads the names for its help, and must not pay for the hosts' libraries to do so.
"""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from wake_daemon.errors import Refused

if TYPE_CHECKING:
    from wake_daemon.hosts.acp.quirks import Quirks
    from wake_daemon.hosts.base import Adapter, Host
    from wake_daemon.hosts.site import Site

# The values of `connect --host`: particular programs first, and the general ways last.
HOST_NAMES = (
    "claude-code",
    "codex",
    "gemini",
    "opencode",
    "openclaw",
    "tmux",
    "acp",
    "exec",
    "wait",
    "print",
)

# The hosts that we can also start ourselves. Each is a folder, with `opened.py` and `run.py`.
RUNNABLE = ("claude-code", "codex", "gemini", "opencode")

# The hosts whose file defines an adapter. Each of the others uses one of theirs.
_DEFINE_AN_ADAPTER = (
    "print",
    "exec",
    "wait",
    "tmux",
    "codex",
    "gemini",
    "opencode",
    "openclaw",
    "acp",
)


def load_host(name: str) -> "Host":
    """The host with one of `HOST_NAMES`, as a person opens it."""
    if name == "acp":
        return _load("acp.adapter")
    return _load(f"{name}.opened" if name in RUNNABLE else name)


def load_quirks(name: str) -> "Quirks":
    """How one of the `RUNNABLE` hosts is run."""
    quirks: Quirks = _import(f"{name}.run").QUIRKS
    return quirks


@cache
def adapters() -> "dict[str, type[Adapter]]":
    """Every adapter, by the name that a manifest gives it."""
    kinds = [load_host(name).adapter for name in _DEFINE_AN_ADAPTER]
    return {kind.name: kind for kind in kinds}


def host_for(name: str, *, run: bool) -> "Host":
    """The host as a person opens it or, with `run`, as we start it."""
    if name == "acp":  # it is always run
        return load_host(name)
    if run and name not in RUNNABLE:
        raise Refused(f"--run goes with one of these hosts: {', '.join(RUNNABLE)}")
    return _load(f"{name}.run") if run else load_host(name)


def setup_text(adapter: "Adapter", site: "Site") -> list[str]:
    """What the user must still do for a route that names its adapter, and not its host."""
    general_first = [load_host(name) for name in reversed(HOST_NAMES)]
    return next((host.setup(site) for host in general_first if host.adapter is type(adapter)), [])


def _load(module: str) -> "Host":
    host: Host = _import(module).HOST
    return host


def _import(module: str) -> ModuleType:
    return import_module(f"wake_daemon.hosts.{module.replace('-', '_')}")
