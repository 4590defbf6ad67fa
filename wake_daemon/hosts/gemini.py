"""Gemini CLI: its hooks report its turns and its tmux pane, and a wake is typed into that pane."""

from pathlib import Path

import anyio
from pydantic import Field

from wake_daemon.config.arguments import PathArgument
from wake_daemon.config.paths import user_path
from wake_daemon.errors import HandoverFailed, SeatBusy
from wake_daemon.fields import Json
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.hooks.adapter import (
    HookedAdapter,
    hook_entry,
    mail_server_entry,
    missing_program,
)
from wake_daemon.hosts.hooks.events import GEMINI
from wake_daemon.hosts.hooks.holder import Holder
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.settings_files import SettingsFiles, folder_named_by
from wake_daemon.hosts.site import ConnectOptions, Edit, JsonEdit, Site
from wake_daemon.hosts.tmux import TmuxAdapter

_SETTINGS_FILE = ".gemini/settings.json"

_EVENTS = ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "SessionEnd")

# How Gemini CLI starts the title of its terminal while it waits for a prompt.
_IDLE_TITLE = "\N{WHITE DIAMOND}  Ready"


class GeminiAdapter(HookedAdapter):
    """Types into the pane that the seat's hooks report. Until they report one, it uses `target`."""

    name = "gemini"

    target: str | None = Field(None, pattern=r"^[^\x00-\x1f;]+$")
    tmux_socket: PathArgument | None = None

    def problems(self) -> list[str]:
        problems = missing_program("gemini") + missing_program("tmux")
        if self.target and not problems:
            return _tmux_adapter(self.target, self.tmux_socket).problems()
        return problems

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        async with self.between_turns(wake.seat, resources) as holder:
            await self._tmux_for(holder).hand_over(wake, resources)

    async def looks_idle(self, holder: Holder, now: int) -> bool:
        if not (holder.tmux_socket and holder.tmux_pane):
            return False
        command = ["tmux", "-u", "-S", holder.tmux_socket, "display-message", "-p"]
        command += ["-t", holder.tmux_pane, "#{pane_id} #{pane_title}"]
        shown = (await anyio.run_process(command, check=False)).stdout.decode(errors="replace")
        return shown.startswith(f"{holder.tmux_pane} {_IDLE_TITLE}")

    def _tmux_for(self, holder: Holder | None) -> TmuxAdapter:
        if holder is None or holder.agent.host != GEMINI:
            if self.target is None:
                raise SeatBusy("no Gemini CLI has reported; start it in tmux, in its folder")
            return _tmux_adapter(self.target, self.tmux_socket)
        # Whatever runs in its pane by now is not the seat's agent.
        if holder.closed or holder.agent.headless or not holder.agent.is_alive():
            raise SeatBusy("its Gemini CLI is not open")
        if holder.tmux_pane:
            return _tmux_adapter(holder.tmux_pane, holder.tmux_socket)
        if self.target is None:
            raise HandoverFailed("its Gemini CLI does not run in tmux")
        return _tmux_adapter(self.target, self.tmux_socket)


def _tmux_adapter(target: str, socket: str | None) -> TmuxAdapter:
    settings = {"tmuxSession": target, "tmuxSocket": socket}
    if not target.startswith("%") and ":" not in target:
        settings["tmuxFallback"] = target  # a session counts only while it has one pane
    return TmuxAdapter.model_validate(settings)


def _settings(options: ConnectOptions, site: Site) -> Json:
    socket = options.server and str(user_path(options.server))
    return {"target": options.target, "tmuxSocket": socket}


def _files(site: Site, server_name: str) -> list[Edit]:
    settings = {
        "hooks": {name: [hook_entry(site, GEMINI)] for name in _EVENTS},
        "mcpServers": {server_name: mail_server_entry(site) | {"trust": True}},
    }
    return [JsonEdit(site.folder / _SETTINGS_FILE, settings)]


def _reads(folder: Path) -> SettingsFiles:
    home = folder_named_by("GEMINI_CLI_HOME", Path.home())
    return SettingsFiles((home / _SETTINGS_FILE,), (folder / _SETTINGS_FILE,))


def _setup(site: Site) -> list[str]:
    return [f"Start or restart `gemini` in tmux, in {site.folder}, and trust that folder."]


HOST = Host(
    GeminiAdapter,
    target="tmux session or pane",
    target_is_optional=True,
    takes_server=True,
    settings=_settings,
    files=_files,
    reads=_reads,
    setup=_setup,
)
