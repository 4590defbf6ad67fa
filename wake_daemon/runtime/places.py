"""Where the graph and the receiver's folder are.

The `find_` functions agree with `load_settings`. They are for a command that must start fast, and
load it only when an env file has to be parsed or a team looked for.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from wake_daemon.runtime.config_files import find_env_file
from wake_daemon.runtime.folders import APP, user_state

GRAPH_NAME = "graph.sqlite"
_OUR_FILES = (GRAPH_NAME, "daemon.lock", "receiver.lock")


def user_path(text: str) -> Path:
    # `Path.expanduser` would raise on the name of an unknown user.
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


def default_state_dir() -> Path:
    from_systemd = map(Path, filter(None, os.environ.get("STATE_DIRECTORY", "").split(":")))
    return next(filter(_is_ours, from_systemd), None) or user_state()


def _is_ours(folder: Path) -> bool:
    """Whatever a service starts inherits its STATE_DIRECTORY, so it may be another service's."""
    is_main_process = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
    if folder.name == APP or (is_main_process and sys.argv[1:2] in (["run"], ["receive"])):
        return True
    return any(os.path.exists(folder / name) for name in _OUR_FILES)  # noqa: PTH110


def teams_dir() -> Path:
    return user_state() / "teams"


def receiver_dir_of(state_dir: Path) -> Path:
    """The state folder, unless it is another account's, as a system service's is."""
    with suppress(OSError):
        if state_dir.stat().st_uid != os.geteuid():
            return user_state()
    return state_dir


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
    from wake_daemon.runtime.settings import load_settings

    path: Path | None = getattr(load_settings(), setting)
    return path
