"""Telling whether this command runs in the shell of an agent that a person has open.

Each host marks its shells with a variable, and the manifest says which seat is open in that host
and folder. So nothing has to be set up, and a command without such a mark reads no file.
"""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wake_daemon.config.paths import holder_path
from wake_daemon.fields import Json, dig, mapping
from wake_daemon.process.identity import ProcessIdentity

# For the first two hosts, the mark's value is the session that their hooks report.
_MARKS = {
    "claude-code": "CLAUDE_CODE_SESSION_ID",
    "codex": "CODEX_THREAD_ID",
    "gemini": "GEMINI_CLI",
    "opencode": "OPENCODE",
}

_TMUX_TIMEOUT_SECONDS = 3


class _OpenSeat(NamedTuple):
    """A seat that is open in some host, and what its hooks have noted of the copy that holds it."""

    name: str
    folder: Path
    session: object
    process: ProcessIdentity | None


def find_open_seat(manifest: Path, graph: Path, receiver_dir: Path) -> str | None:
    """The seat of this graph whose agent started this process, if any."""
    marks = {host: name for host, name in _MARKS.items() if os.environ.get(name)}
    if not marks and "TMUX_PANE" not in os.environ:
        return None
    routes = [
        route
        for route in map(mapping, mapping(_read(manifest).get("routes")).values())
        if Path(str(dig(route, "adapterConfig", "graph"))).resolve() == graph.resolve()
        and not dig(route, "connectedWith", "run")
    ]
    for host, mark in marks.items():
        own = (route for route in routes if dig(route, "connectedWith", "host") == host)
        seats = [_open_seat(route, graph, receiver_dir) for route in own]
        if seats and (seat := _seat_of_host(seats, mark)):
            return seat
    in_panes = (route for route in routes if dig(route, "connectedWith", "host") == "tmux")
    return next((str(route["agentIdentity"]) for route in in_panes if _is_in_pane_of(route)), None)


def _read(path: Path) -> Json:
    try:
        return mapping(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def _open_seat(route: Json, graph: Path, receiver_dir: Path) -> _OpenSeat:
    name, folder = str(route["agentIdentity"]), Path(str(dig(route, "connectedWith", "folder")))
    agent = mapping(_read(holder_path(receiver_dir, graph, name)).get("agent"))
    process = ProcessIdentity(*agent["process"]) if agent else None
    return _OpenSeat(name, folder.resolve(), agent.get("session"), process)


def _seat_of_host(seats: list[_OpenSeat], mark: str) -> str | None:
    """A copy of a host has its folder's seat, unless another copy can be seen to hold that."""
    for seat in seats:
        if seat.session == os.environ[mark]:
            return seat.name
    import psutil  # only here, so that other commands do not wait for the import

    ancestors, here = psutil.Process().parents(), Path("/")
    with suppress(FileNotFoundError):  # the folder that we run in has been deleted
        here = Path.cwd()
    # A host's own sandbox may hide all processes outside it, and then no holder is seen.
    holders = {
        seat: seat.process.pid for seat in seats if seat.process and seat.process.is_running()
    }
    for ancestor in ancestors:
        # All Codex windows share one process, so it may hold several seats.
        if held := [seat for seat, pid in holders.items() if pid == ancestor.pid]:
            return (_seat_around(held, here) or held[0]).name
    program, folders = None, [here]
    with suppress(psutil.Error, StopIteration):
        # The host was started without its own mark. Its folder counts first, as a shell can `cd`.
        host = next(each for each in ancestors if mark not in each.environ())
        program, folders = host.exe(), [Path(host.cwd()), *folders]
    for found in filter(None, (_seat_around(seats, folder) for folder in folders)):
        with suppress(psutil.Error):
            if found in holders and psutil.Process(holders[found]).exe() == program:
                return None  # the holder is another copy of the program that started us
        return found.name
    return None


def _seat_around(seats: list[_OpenSeat], folder: Path) -> _OpenSeat | None:
    around = (seat for seat in seats if folder.is_relative_to(seat.folder))
    return max(around, key=lambda seat: len(seat.folder.parts), default=None)


def _is_in_pane_of(route: Json) -> bool:
    """Whether this is the pane that was connected, or the one pane of the route's own session."""
    pane, config = os.environ.get("TMUX_PANE"), mapping(route.get("adapterConfig"))
    socket, *server = os.environ.get("TMUX", "").rsplit(",", 2)
    if not (pane and server):
        return False
    if str(config.get("tmuxPane")).startswith(f"{pane}@{server[0]}-"):
        return True
    wanted = Path(config.get("tmuxSocket") or Path(socket).with_name("default"))
    if not config.get("tmuxFallback") or wanted.resolve() != Path(socket).resolve():
        return False
    shape = "#{session_windows}x#{window_panes} #{session_name}"
    command = ["tmux", "-u", "-S", socket, "display-message", "-p", "-t", pane, shape]
    try:
        shown = subprocess.run(
            command, capture_output=True, timeout=_TMUX_TIMEOUT_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return shown.stdout.decode(errors="replace") == f"1x1 {config['tmuxFallback']}\n"
