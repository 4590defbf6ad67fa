"""Claude Code: its hooks report its turns, and one of them waits in the background for a wake."""

from pathlib import Path

from wake_daemon.fields import Json
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.hooks.adapter import hook_entry, mail_server_entry
from wake_daemon.hosts.hooks.events import CLAUDE_CODE
from wake_daemon.hosts.settings_files import SettingsFiles, folder_named_by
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


def _files(site: Site, server_name: str) -> list[Edit]:
    settings = {
        "hooks": _hooks(site),
        "enabledMcpjsonServers": [server_name],
        "permissions": {"allow": [f"mcp__{server_name}"]},
    }
    # Without `alwaysLoad` the model would first have to search for the mail tools.
    server = {"type": "stdio", **mail_server_entry(site), "alwaysLoad": True}
    return [
        JsonEdit(site.folder / ".claude/settings.local.json", settings),
        JsonEdit(site.folder / ".mcp.json", {"mcpServers": {server_name: server}}),
    ]


def _reads(folder: Path) -> SettingsFiles:
    state = folder_named_by("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    settings = folder_named_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "settings.json"
    servers = (each / ".mcp.json" for each in (*reversed(folder.parents), folder))
    own = (folder / ".claude" / name for name in ("settings.json", "settings.local.json"))
    return SettingsFiles((state, settings), (*servers, *own))


def _setup(site: Site) -> list[str]:
    return [f"Start or restart `claude` in {site.folder}, and trust that folder if it asks."]


HOST = Host(
    WaitAdapter,
    settings=lambda options, site: {"program": "claude"},
    files=_files,
    reads=_reads,
    setup=_setup,
)
