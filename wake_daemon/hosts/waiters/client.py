"""`wake-daemon wait`: block until the receiver has a wake for a seat.

A ticket file names the seat's newest waiter, so that an older waiter ends even while the receiver
is down. `server` is the other end, and describes the protocol.

Hooks run this at every turn, so it imports only the standard library and light modules of ours.
"""

import hashlib
import json
import os
import secrets
import select
import socket
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path

from wake_daemon.errors import Refused
from wake_daemon.process.files import make_private_folder

# A socket's path may hold only about 100 bytes, so both ends name it from within its folder.
SOCKET = "receiver.sock"
_RECONNECT_SECONDS = 0.5


def bind_socket(folder: Path) -> socket.socket:
    """The receiver's socket. The caller holds the folder's lock, so an old one is a leftover."""
    listener = socket.socket(socket.AF_UNIX)
    with chdir(folder):
        Path(SOCKET).unlink(missing_ok=True)
        listener.bind(SOCKET)
        Path(SOCKET).chmod(0o600)
    return listener


def waiter_name(seat: str, graph_key: str) -> str:
    """What a hook's waiter gives as its seat, since two projects may each have one of that name."""
    return f"{seat}\n{graph_key}"


def wait_for_wake(
    folder: Path, seat: str, show: Callable[[str], None], on_absence: Callable[[], None]
) -> bool:
    """True once a wake has been shown; False if this waiter was replaced."""
    is_newest = _take_ticket(folder, seat)
    announced = False
    while is_newest():
        with socket.socket(socket.AF_UNIX) as connection:
            try:
                _introduce(connection, folder, seat)
                if not is_newest():
                    break  # whoever took over before we connected could not have us hung up on
                with connection.makefile("rb") as lines:
                    line = lines.readline()
            except (FileNotFoundError, ConnectionError):
                if not announced:
                    on_absence()
                announced = True
                time.sleep(_RECONNECT_SECONDS)
                continue
            if line.endswith(b"\n") and is_newest():
                message = json.loads(line)
                if "error" in message:
                    raise Refused(message["error"])
                if select.select([connection], [], [], 0)[0]:
                    # The receiver has hung up, as it does if this process was suspended for too
                    # long. The wake will be sent again, so showing it now would show it twice.
                    continue
                show(message["text"])  # if nobody is reading, this raises and the wake is kept
                with suppress(ConnectionError):
                    connection.sendall(b"\n")
                return True
    return False


def _introduce(connection: socket.socket, folder: Path, seat: str) -> None:
    os.chdir(folder)  # for good: the folder that we started in may be deleted while we wait
    connection.connect(SOCKET)
    connection.sendall(json.dumps(seat).encode() + b"\n")


def _take_ticket(folder: Path, seat: str) -> Callable[[], bool]:
    """Become the seat's newest waiter. The result says whether this process still is."""
    make_private_folder(folder)
    path = folder / f"waiter-{hashlib.sha256(seat.encode()).hexdigest()[:16]}"
    ticket = secrets.token_hex(8)
    path.touch(mode=0o600)
    path.write_text(ticket)

    def is_newest() -> bool:
        try:
            return path.read_text() == ticket
        except FileNotFoundError:  # a newer waiter would have written it again
            return True

    return is_newest
