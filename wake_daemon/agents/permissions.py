"""Which of an agent's requests for permission are granted."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from anyio.abc import TaskGroup

from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.context import AgentContext
from wake_daemon.agents.mail_server import MAIL_SERVER, MAIL_TOOLS
from wake_daemon.agents.owner import tell_owner
from wake_daemon.agents.transcript import Transcript
from wake_daemon.config.teams import ALL, KINDS
from wake_daemon.fields import Json, clip, dig, mapping
from wake_daemon.mailbox.alerts import send_refusal_alert
from wake_daemon.process.logs import log

_CHANGES_FILES = ("edit", "delete", "move")

# An agent that may write one of these can give itself any other permission.
_SETTINGS = (
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    "wake.toml",
)

# The forms that agents give to an MCP tool in a call's `name`, which unlike its title is theirs.
_MAIL_TOOL_NAMES = tuple(
    form.format(MAIL_SERVER, tool)
    for form in ("mcp__{}__{}", "mcp_{}_{}", "{}_{}")
    for tool in MAIL_TOOLS
)


class Gatekeeper:
    """Decides on one agent's requests, and tells the owner of each kind that is refused."""

    def __init__(self, context: AgentContext, transcript: Transcript) -> None:
        self._context, self._transcript = context, transcript
        self._reported: set[tuple[str, str]] = set()

    def permits(self, call: Json, config: AgentConfig, tasks: TaskGroup) -> bool:
        missing, kind = missing_allowance(call, config, self._context.own_files), kind_of(call)
        if missing is None:
            return True
        self._transcript.event(
            f"refused, needs --allow {missing}: {clip(call.get('title')) or kind}"
        )
        if (kind, missing) not in self._reported:
            self._reported.add((kind, missing))
            tasks.start_soon(self._report, config, kind, missing)
        return False

    def note_refusal(self, call: Json, config: AgentConfig, why: str) -> None:
        """Record a refusal that no value of `--allow` would have prevented."""
        kind = kind_of(call)
        self._transcript.event(f"refused, as {why}: {clip(call.get('title')) or kind}")
        if (kind, why) not in self._reported:
            self._reported.add((kind, why))
            log.warning("agent.refused", seat=config.seat, kind=kind, why=why)

    async def _report(self, config: AgentConfig, kind: str, allowance: str) -> None:
        log.warning("agent.refused", seat=config.seat, kind=kind, option=f"--allow {allowance}")
        clock = self._context.clock
        await tell_owner(
            config,
            self._context,
            lambda db, owner: send_refusal_alert(db, owner, config.seat, kind, allowance, clock),
        )


def missing_allowance(call: Json, config: AgentConfig, own_files: Collection[Path]) -> str | None:
    """The value of `--allow` that this tool call needs and the route lacks. None to grant it.

    `own_files` are the receiver's, which are guarded like the hosts' settings.
    """
    if ALL in config.allow or _is_mail_tool(call, config):
        return None
    kind = kind_of(call)
    if kind in _CHANGES_FILES or _diffs(call):
        paths = [dig(each, "path") for each in (*_objects(call.get("locations")), *_diffs(call))]
        if not paths or not all(
            _is_ordinary(path, config.launch.folder, own_files) for path in paths
        ):
            return ALL
    return None if kind in config.allow else kind


def kind_of(call: Json) -> str:
    return str(call["kind"]) if call.get("kind") in KINDS else "other"


def answer(options: object, *, grant: bool) -> Json:
    """Only ever for this once: after "always", an agent would stop asking about its like."""
    wanted = "allow_once" if grant else "reject_once"
    for option in _objects(options):
        if option.get("kind") == wanted:
            return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


def can_be_granted_once(options: object) -> bool:
    return any(option.get("kind") == "allow_once" for option in _objects(options))


def _is_mail_tool(call: Json, config: AgentConfig) -> bool:
    if kind_of(call) in _CHANGES_FILES:
        return False
    return call.get("name") in _MAIL_TOOL_NAMES or config.launch.vendor.is_mail_tool(call)


def _is_ordinary(path: object, folder: Path, own_files: Collection[Path]) -> bool:
    """Whether a change to this path leaves all settings as they are."""
    if not isinstance(path, str) or not path:
        return False
    try:
        named = folder / Path(path).expanduser()
        real, real_folder = named.resolve(), folder.resolve()
        if _names_settings(Path(os.path.normpath(named)), folder):
            return False
        if _names_settings(real, real_folder):
            return False
        return not any(
            (real.is_relative_to(each) and not real_folder.is_relative_to(each))
            or each.is_relative_to(real)
            for each in map(Path.resolve, (*own_files, *_settings_in_effect(folder)))
        )
    except (OSError, ValueError, RuntimeError):  # a NUL, a loop of links, an unknown ~user
        return False


def _names_settings(path: Path, folder: Path) -> bool:
    # The project itself may lie in such a folder, as Claude Code's worktrees do.
    within = path.relative_to(folder) if path.is_relative_to(folder) else path
    return any(part.casefold() in _SETTINGS for part in within.parts)


def _settings_in_effect(folder: Path) -> Iterator[Path]:
    """Any of these may be a link to a file with an innocent name."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    yield from (config / "opencode", config / "wake-daemon")
    for parent in (folder, *folder.parents, Path.home()):
        for name in _SETTINGS:
            yield parent / name
            yield from (each for each in (parent / name).glob("*") if each.is_symlink())


def _diffs(call: Json) -> list[Json]:
    return [each for each in _objects(call.get("content")) if each.get("type") == "diff"]


def _objects(value: object) -> list[Json]:
    return [mapping(each) for each in value] if isinstance(value, list) else []
