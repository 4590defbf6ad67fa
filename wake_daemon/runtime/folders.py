"""The folders for our settings and state, which are the XDG ones on every platform."""

import os
import sys
from pathlib import Path

APP = "wake-daemon"


def config_home() -> Path:
    return _bases("XDG_CONFIG_HOME", "~/.config")[0]


def config_folders() -> list[Path]:
    """The user's, and then the machine's."""
    own = [config_home() / APP, *_on_macos("~/Library")]
    shared = [base / APP for base in _bases("XDG_CONFIG_DIRS", "/etc/xdg")]
    return [*own, *shared, *_on_macos("/Library")]


def user_config_file(name: str) -> Path:
    return _in_use([folder / name for folder in (config_home() / APP, *_on_macos("~/Library"))])


def user_state() -> Path:
    return _in_use([_bases("XDG_STATE_HOME", "~/.local/state")[0] / APP, *_on_macos("~/Library")])


def _bases(variable: str, default: str) -> list[Path]:
    """The XDG standard has a relative path ignored."""
    value = os.environ.get(variable, "")
    listed = value.split(":") if variable.endswith("DIRS") else [value]
    return [Path(each) for each in listed if each.startswith("/")] or [_expanded(default)]


def _on_macos(library: str) -> list[Path]:
    """The first release kept its files in a Library folder, so that is still read."""
    return [_expanded(library) / "Application Support" / APP] * (sys.platform == "darwin")


def _in_use(places: list[Path]) -> Path:
    return next(filter(os.path.exists, places), places[0])


def _expanded(path: str) -> Path:
    # `Path.expanduser` would raise for an account that has no home.
    return Path(os.path.expanduser(path))  # noqa: PTH111
