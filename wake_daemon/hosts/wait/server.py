"""The receiver's end of `wake-daemon wait`, on a private Unix socket. `waiting` is the other end.

A waiter sends its seat as a line of JSON. It then gets one line, `{"text": …}` or `{"error": …}`,
and confirms a text with a line once it has printed it. A newer connection for the seat ends it.
"""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import SocketStream, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from wake_daemon.hosts.wait.client import SOCKET, bind_socket
from wake_daemon.process.connections import Gate
from wake_daemon.process.logs import log

_MAX_LINE_BYTES = 64 * 1024

# A peer that leaves or sends nonsense loses its own connection, and disturbs no other.
_PEER_ERRORS = (
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.DelimiterNotFound,
    anyio.IncompleteRead,
    OSError,
    RecursionError,
    ValueError,
)


class Waiter:
    """The connection of one `wake-daemon wait` process, which can take one wake."""

    def __init__(self, stream: SocketStream) -> None:
        self._stream = stream
        self._lines = BufferedByteReceiveStream(stream)
        self._listening = anyio.CancelScope()
        self._finished = anyio.Event()
        self._confirmed = False

    async def give(self, text: str) -> bool:
        """Send the wake text, and say whether the process confirmed that it printed it."""
        try:
            with suppress(*_PEER_ERRORS):
                await self.send(text=text)
                await self._finished.wait()
            return self._confirmed
        finally:
            # After a timeout too: that tells the process not to print a wake that will be retried.
            self.hang_up()

    def hang_up(self) -> None:
        self._listening.cancel()

    async def send(self, **fields: str) -> None:
        await self._stream.send(json.dumps(fields).encode() + b"\n")

    async def read_seat(self) -> str:
        return str(json.loads(await self._read_line()))

    async def listen(self) -> None:
        """Return or raise once the process has confirmed a wake, has left or is hung up on."""
        try:
            with self._listening:
                await self._read_line()
                self._confirmed = True
        finally:
            self._finished.set()

    async def _read_line(self) -> bytes:
        return await self._lines.receive_until(b"\n", _MAX_LINE_BYTES)


Waiters = dict[str, Waiter]  # by seat


class WaiterSocket:
    """Accepts waiters, and keeps the newest of each seat in `waiters`."""

    def __init__(self, folder: Path, has_route: Callable[[str], bool], tasks: TaskGroup) -> None:
        self._folder, self._has_route, self._tasks = folder, has_route, tasks
        self.waiters: Waiters = {}
        self._gate = Gate("waiters")
        self._accepting = self._listen()

    def restore_if_deleted(self) -> None:
        """Listen anew if the socket was removed. Waiters are hung up on, and connect again."""
        if not (self._folder / SOCKET).exists():
            self._accepting.cancel()
            self._accepting = self._listen()
            log.warning("file.restored", path=str(self._folder / SOCKET))

    def _listen(self) -> anyio.CancelScope:
        listener, scope = bind_socket(self._folder), anyio.CancelScope()
        listener.listen()

        async def accept_all() -> None:
            with listener, scope:
                await self._gate.accept_all(listener, self._serve)

        self._tasks.start_soon(accept_all)
        return scope

    async def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(*_PEER_ERRORS):
            async with await SocketStream.from_socket(connection) as stream:
                waiter = Waiter(stream)
                seat = await waiter.read_seat()
                with self._gate.serving(connection):
                    await self._register(seat, waiter)

    async def _register(self, seat: str, waiter: Waiter) -> None:
        if seat in self.waiters:
            self.waiters.pop(seat).hang_up()
        name = seat.partition("\n")[0]  # see `waiter_name`
        if not self._has_route(name):
            await waiter.send(error=f"the receiver has no route with the wait adapter for {name}")
            return
        self.waiters[seat] = waiter
        try:
            await waiter.listen()
        finally:
            if self.waiters.get(seat) is waiter:
                del self.waiters[seat]
