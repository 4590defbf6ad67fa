"""Finding a project's team: a private folder under the user's state folder, named for its path.

Nothing in the project points to that folder, so a clone has no team until `up` has run in it.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from wake_daemon.config.paths import teams_dir
from wake_daemon.errors import ConfigError
from wake_daemon.process.files import read_text, replace_private_file

OWNER = "@owner"
TEAM_FILE = "wake.toml"

# The programs that we can start ourselves, and with them every value of `host` and `--host`.
RUNNABLE = ("claude-code", "codex", "gemini", "opencode")
HOST_NAMES = (*RUNNABLE, "openclaw", "tmux", "acp", "exec", "wait", "print")
# The values of `allow`: ACP's kinds of tool, and all of them.
KINDS = (
    "read",
    "edit",
    "delete",
    "move",
    "search",
    "execute",
    "think",
    "fetch",
    "switch_mode",
    "other",
)
ALL = "all"

PORT_NAME = "mail"  # in team.json. It is named for the URL on it that users keep
_RECORD = "team.json"
_VERSION = 1
_STORED_FIELDS = ("project", "graph", "seats", "defaults", "ports")


@dataclass(frozen=True, slots=True)
class Team:
    """What `up` has noted in a team's folder, for other commands and for its own next start."""

    folder: Path
    project: Path
    graph: Path
    seats: tuple[str, ...] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)  # for variables that are not set
    ports: Mapping[str, int] = field(default_factory=dict)  # by service

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def port(self) -> int:
        """Where `up` serves HTTP, or 0 before its first start."""
        return self.ports.get(PORT_NAME, 0)

    def has(self, seat: str) -> bool:
        return seat == OWNER or seat in self.seats

    def save(self) -> None:
        stored = {"version": _VERSION} | {name: getattr(self, name) for name in _STORED_FIELDS}
        replace_private_file(
            self.folder / _RECORD, json.dumps(stored, indent=2, default=str) + "\n"
        )


def folder_for(project: Path) -> Path:
    """The project's name makes the folder easy to spot, and its path's hash makes it unique."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", project.name)[:32]
    digest = hashlib.sha256(bytes(project)).hexdigest()[:12]
    return teams_dir() / f"{name}-{digest}"


def read_team(folder: Path) -> Team | None:
    path = folder / _RECORD
    try:
        path.stat()
    except OSError:
        return None
    try:
        stored = json.loads(read_text(path))
        if stored["version"] > _VERSION:
            raise ConfigError(f"{path} has format version {stored['version']}; upgrade wake-daemon")
        fields = {name: stored[name] for name in _STORED_FIELDS}
        return TypeAdapter(Team).validate_python({"folder": folder, **fields})
    except (ValueError, KeyError, TypeError):
        raise ConfigError(f"{path} is damaged; delete it, and `up` writes it anew") from None


def team_around(here: Path) -> Team | None:
    """The team of this folder, or of the nearest one above it."""
    teams = (read_team(folder_for(project)) for project in (here, *here.parents))
    return next(filter(None, teams), None)


def find_team(state_dir: Path | None, graph: Path | None) -> Team | None:
    """The team that a command belongs to, given the paths that its own variables name.

    Those paths count for more than the working folder. `up` sets them for each agent that it
    starts, so that the agent's commands find the team from any folder.
    """
    if state_dir:
        candidates = [read_team(state_dir)]
    else:
        candidates = [read_team(graph.parent) if graph else None, _team_here()]
    return next((team for team in candidates if team and graph in (None, team.graph)), None)


def _team_here() -> Team | None:
    try:
        return team_around(Path.cwd())
    except FileNotFoundError:  # the folder that we run in has been deleted
        return None


def read_allow(given: Iterable[str]) -> tuple[str, ...]:
    """The kinds of tool that a user has listed. Raises `ValueError` on an unknown one."""
    kinds = tuple(kind.strip() for each in given for kind in each.split(","))
    if not set(kinds) <= {*KINDS, ALL}:
        raise ValueError(f"expected {', '.join(KINDS)} or {ALL}")
    return kinds
