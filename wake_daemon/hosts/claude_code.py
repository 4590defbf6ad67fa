"""Claude Code: its hooks report its turns, and one of them waits in the background for a wake."""

from wake_daemon.agents.mail_server import MAIL_SERVER
from wake_daemon.fields import Json
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.hooks.adapter import hook_entry, mail_server_entry
from wake_daemon.hosts.hooks.events import CLAUDE_CODE
from wake_daemon.hosts.site import Edit, JsonEdit, Site
from wake_daemon.hosts.wait import WaitAdapter

_WAIT_SECONDS = 14 * 86_400  # Claude Code ends a hook after 600 s unless told otherwise


def _hooks(site: Site) -> Json:
    report = hook_entry(site, CLAUDE_CODE)
    wait = hook_entry(site, CLAUDE_CODE, "--wait", asyncRewake=True, timeout=_WAIT_SECONDS)
    # A wake uses up its waiter, so the prompt that follows starts the next.
    with_waiter = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")
    without = ("PostToolUse", "PostToolUseFailure", "SessionEnd")
    return {name: [report, wait] for name in with_waiter} | {name: [report] for name in without}


def _files(site: Site) -> list[Edit]:
    settings = {
        "hooks": _hooks(site),
        "enabledMcpjsonServers": [MAIL_SERVER],
        "permissions": {"allow": [f"mcp__{MAIL_SERVER}"]},
    }
    # Without `alwaysLoad` the model would first have to search for the mail tools.
    server = {"type": "stdio", **mail_server_entry(site), "alwaysLoad": True}
    return [
        JsonEdit(site.folder / ".claude/settings.local.json", settings),
        JsonEdit(site.folder / ".mcp.json", {"mcpServers": {MAIL_SERVER: server}}),
    ]


def _setup(site: Site) -> list[str]:
    return [f"Start or restart `claude` in {site.folder}, and trust that folder if it asks."]


HOST = Host(
    WaitAdapter, settings=lambda options, site: {"program": "claude"}, files=_files, setup=_setup
)
