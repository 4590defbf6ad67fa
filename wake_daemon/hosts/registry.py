"""The table of hosts, by their names in `connect --host`, and of adapters, by theirs."""

from wake_daemon.config.teams import RUNNABLE
from wake_daemon.errors import Refused
from wake_daemon.hosts import acp, claude_code, codex, exec, gemini, openclaw, print, tmux, wait
from wake_daemon.hosts.base import Adapter, Host
from wake_daemon.hosts.opencode import adapter as opencode
from wake_daemon.hosts.site import Site

# Where two hosts share an adapter, the more general one comes first.
HOSTS = {
    "print": print.HOST,
    "exec": exec.HOST,
    "wait": wait.HOST,
    "tmux": tmux.HOST,
    "claude-code": claude_code.HOST,
    "codex": codex.HOST,
    "gemini": gemini.HOST,
    "opencode": opencode.HOST,
    "openclaw": openclaw.HOST,
    "acp": acp.HOST,
}
ADAPTERS = {host.adapter.name: host.adapter for host in HOSTS.values()}
ADAPTERS[acp.TeamAdapter.name] = acp.TeamAdapter  # only `up` makes such a route


def host_for(name: str, *, run: bool) -> Host:
    """The host as a person opens it or, with `run`, as we start it."""
    if not run or name == "acp":  # `acp` is always run by us
        return HOSTS[name]
    if name not in RUNNABLE:
        raise Refused(f"--run goes with one of these hosts: {', '.join(RUNNABLE)}")
    return acp.run_host(name)


def setup_text(adapter: Adapter, site: Site) -> list[str]:
    """What the user must still do for a route that names its adapter, and not its host."""
    return next((host.setup(site) for host in HOSTS.values() if host.adapter is type(adapter)), [])
