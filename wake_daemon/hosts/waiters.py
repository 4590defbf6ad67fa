"""The receiver's end of `wake-daemon wait`, on a private Unix socket. `waiting` is the other end.

A waiter sends its seat as a line of JSON. It then gets one line, `{"text": …}` or `{"error": …}`,
and confirms a text with a line once it has printed it. A newer connection for the seat ends it.
"""

import json
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from wake_daemon.hosts.waiting import bind_socket
from wake_daemon.runtime.lifecycle import in_background

_MAX_LINE_BYTES = 64 * 1024
_ACCEPT_AGAIN_SECONDS = 1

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


@asynccontextmanager
async def serve_waiters(folder: Path, has_route: Callable[[str], bool]) -> AsyncIterator[Waiters]:
    """Accept waiters during the block, and keep the newest of each seat in what is yielded."""
    waiters: Waiters = {}

    async def register(waiter: Waiter) -> None:
        seat = await waiter.read_seat()
        if seat in waiters:
            waiters.pop(seat).hang_up()
        name = seat.partition("\n")[0]  # see `waiter_name`
        if not has_route(name):
            await waiter.send(error=f"the receiver has no route with the wait adapter for {name}")
            return
        waiters[seat] = waiter
        try:
            await waiter.listen()
        finally:
            if waiters.get(seat) is waiter:
                del waiters[seat]

    async def serve(connection: socket.socket) -> None:
        with connection, suppress(*_PEER_ERRORS):
            async with await SocketStream.from_socket(connection) as stream:
                await register(Waiter(stream))

    async def accept_all() -> None:
        async with anyio.create_task_group() as connections:
            while True:
                connections.start_soon(serve, await _accept(listener))

    with bind_socket(folder) as listener:
        listener.setblocking(False)
        listener.listen()
        async with in_background(accept_all):
            yield waiters


async def _accept(listener: socket.socket) -> socket.socket:
    """anyio's own listener gives up at its first error, which would end the whole receiver."""
    while True:
        await anyio.wait_readable(listener)
        try:
            return listener.accept()[0]
        except OSError:  # such as a passing shortage of file descriptors
            await anyio.sleep(_ACCEPT_AGAIN_SECONDS)
