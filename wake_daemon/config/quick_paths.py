"""Where the graph and the receiver's folder are, for a hook that was written without those options.

The answers agree with `load_settings`. Loading the settings takes several times as long as the rest
of a hook, so it is done only when an env file must be parsed or a team looked for.
"""

import os
from pathlib import Path

from wake_daemon.config.env_file import find_env_file
from wake_daemon.config.paths import (
    GRAPH_NAME,
    default_state_dir,
    receiver_dir_of,
    teams_dir,
    user_path,
)


def find_graph() -> Path:
    return _find("graph_setting", "WAKE_GRAPH_DB", "NEO_MEMORY_DB_PATH") or (
        _find_state_dir() / GRAPH_NAME
    )


def find_receiver_dir() -> Path:
    return receiver_dir_of(_find_state_dir())


def _find_state_dir() -> Path:
    return _find("state_dir_setting", "WAKE_STATE_DIR") or default_state_dir()


def _find(setting: str, *names: str) -> Path | None:
    for text in filter(None, map(os.environ.get, names)):
        return user_path(text.strip()) if text.strip() else None
    env_file = find_env_file()
    is_in_file = env_file and any(name.encode() in env_file.read_bytes() for name in names)
    if not is_in_file and not teams_dir().exists():
        return None
    from wake_daemon.config.settings import load_settings

    path: Path | None = getattr(load_settings(), setting)
    return path
