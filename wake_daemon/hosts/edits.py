"""What a host wants added to its own configuration files. `connect --write` carries these out."""

from dataclasses import dataclass
from pathlib import Path

from wake_daemon.core.fields import Json


@dataclass(frozen=True, slots=True)
class JsonEdit:
    """Settings to merge into a JSON file: objects key by key, and lists by appending."""

    path: Path
    additions: Json

    # A list item that holds any of these texts was put there for an earlier release, and gives way.
    replaces: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TomlEdit:
    """Whole tables to append to a TOML file."""

    path: Path
    tables: str


Edit = JsonEdit | TomlEdit
