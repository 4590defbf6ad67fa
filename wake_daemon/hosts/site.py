"""What `connect` tells a host about a seat, and what the host wants added to its own files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wake_daemon.config.access import USUAL_ACCESS, Access
from wake_daemon.fields import Json


@dataclass(frozen=True, slots=True)
class ConnectOptions:
    """The options of `connect` that say where in its host an agent is, and what it may do."""

    target: str | None = None
    server: str | None = None
    command: Sequence[str] = ()
    subjects: bool = False
    run: bool = False  # we start the agent, and speak the Agent Client Protocol to it
    allow: Sequence[str] = ()  # the rules for what such an agent may do unasked
    deny: Sequence[str] = ()  # and for what it may never do
    access: Access = USUAL_ACCESS  # its sandbox


@dataclass(frozen=True, slots=True)
class Site:
    """One seat on this machine: all that its hooks and its mail server must be told."""

    seat: str
    folder: Path  # the agent's project
    graph: Path | None  # None for a route that was imported from another machine
    receiver_dir: Path
    earlier: Json = field(default_factory=dict)  # the settings of the route that is being replaced
    team_folder: Path | None = None


@dataclass(frozen=True, slots=True)
class JsonEdit:
    """Settings to merge into a JSON file: objects key by key, and lists by appending."""

    path: Path
    additions: Json


@dataclass(frozen=True, slots=True)
class TomlEdit:
    """Whole tables to append to a TOML file."""

    path: Path
    tables: str


Edit = JsonEdit | TomlEdit
