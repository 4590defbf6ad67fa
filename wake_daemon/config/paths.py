"""Where our settings, state and program are. The folders are the XDG ones on every platform.

Hooks import this module, so it must stay light.
"""

import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

APP = "wake-daemon"

GRAPH_NAME = "graph.sqlite"
RECEIVER_LOCK = "receiver.lock"
_OUR_FILES = (GRAPH_NAME, "daemon.lock", RECEIVER_LOCK)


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


def expand_home(path: str) -> str:
    """`Path.expanduser` would raise for an unknown user or no home, and drop a trailing slash."""
    return os.path.expanduser(path)  # noqa: PTH111


def user_path(text: str) -> Path:
    return _expanded(text).absolute()


def default_state_dir() -> Path:
    from_systemd = map(Path, filter(None, os.environ.get("STATE_DIRECTORY", "").split(":")))
    return next(filter(_is_ours, from_systemd), None) or user_state()


def teams_dir() -> Path:
    return user_state() / "teams"


def receiver_dir_of(state_dir: Path) -> Path:
    """The state folder, unless it is another account's, as a system service's is."""
    with suppress(OSError):
        if state_dir.stat().st_uid != os.geteuid():
            return user_state()
    return state_dir


def graph_key(graph: Path) -> str:
    """A short name for a graph. Projects may share a receiver, and have seats of one name."""
    return f"{zlib.crc32(os.fsencode(graph.resolve())):08x}"


def holder_path(receiver_dir: Path, graph: Path, seat: str) -> Path:
    """The file in which hooks note the open agent that holds a seat."""
    return receiver_dir / f"holder-{graph_key(graph)}-{zlib.crc32(seat.encode()):08x}.json"


def own_command() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    if script.name == "wake-daemon":
        return [str(script)]
    return [sys.executable, "-m", "wake_daemon"]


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
    return Path(expand_home(path))


def _is_ours(folder: Path) -> bool:
    """Whatever a service starts inherits its STATE_DIRECTORY, so it may be another service's."""
    is_main_process = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
    if folder.name == APP or (is_main_process and sys.argv[1:2] in (["run"], ["receive"])):
        return True
    return any(os.path.exists(folder / name) for name in _OUR_FILES)  # noqa: PTH110


def cache_folder() -> Path:
    """Where the sandboxes keep their caches and their temporary files."""
    return _bases("XDG_CACHE_HOME", "~/.cache")[0] / APP


def private_folders() -> list[Path]:
    """Where any team or service of ours keeps its graph, keys and settings by default."""
    usual = [_expanded(f"~/{each}/{APP}") for each in (".local/state", ".config")]
    return [user_state(), *config_folders(), *usual, Path("/etc") / APP, cache_folder()]


def installation() -> list[Path]:
    """This program's code, and the Python that runs it."""
    return [Path(__file__).parents[1], Path(sys.prefix), Path(sys.base_prefix)]
