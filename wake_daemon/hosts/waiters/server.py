"""The receiver's end of `wake-daemon wait`, on a private Unix socket. `client` is the other end.

A waiter sends its seat as a line of JSON. It then gets one line, `{"text": …}` or `{"error": …}`,
and confirms a text with a line once it has printed it. A newer connection for the seat ends it.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from wake_daemon.hosts.waiters.client import SOCKET, bind_socket
from wake_daemon.process.logs import log

INTRODUCTION_SECONDS = 10.0  # in which a new waiter must name its seat
# A peer that leaves or sends nonsense loses its own connection, and disturbs no other.
_PEER_ERRORS = (EOFError, OSError, RecursionError, ValueError, asyncio.LimitOverrunError)


class Waiter:
    """The connection of one `wake-daemon wait` process, which can take one wake."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._listening = anyio.CancelScope()
        self._finished = anyio.Event()
        self._confirmed = False

    async def give(self, text: str) -> bool:
        """Send the wake text, and say whether the process confirmed that it printed it."""
        try:
            self.send(text=text)
            await self._finished.wait()
            return self._confirmed
        finally:
            # After a timeout too: that tells the process not to print a wake that will be retried.
            self.hang_up()

    def hang_up(self) -> None:
        self._listening.cancel()

    def send(self, **fields: str) -> None:
        self._writer.write(json.dumps(fields).encode() + b"\n")

    async def read_seat(self) -> str:
        with anyio.fail_after(INTRODUCTION_SECONDS):
            return str(json.loads(await self._reader.readuntil()))

    async def listen(self) -> None:
        """Return or raise once the process has confirmed a wake, has left or is hung up on."""
        try:
            with self._listening:
                await self._reader.readuntil()
                self._confirmed = True
        finally:
            self._finished.set()


Waiters = dict[str, Waiter]  # by seat


class WaiterSocket:
    """Accepts waiters, and keeps the newest of each seat in `waiters`."""

    def __init__(self, folder: Path, has_route: Callable[[str], bool], tasks: TaskGroup) -> None:
        self._folder, self._has_route, self._tasks = folder, has_route, tasks
        self.waiters: Waiters = {}
        self._accepting = self._listen()

    def restore_if_deleted(self) -> None:
        """Listen anew if the socket was removed. Waiters that are connected stay so."""
        if not (self._folder / SOCKET).exists():
            self._accepting.cancel()
            self._accepting = self._listen()
            log.warning("file.restored", path=str(self._folder / SOCKET))

    def _listen(self) -> anyio.CancelScope:
        listener, scope = bind_socket(self._folder), anyio.CancelScope()
        listener.listen()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._tasks.start_soon(self._serve, reader, writer)

        async def serve() -> None:
            with listener, scope, closing(await asyncio.start_unix_server(accept, sock=listener)):
                await anyio.sleep_forever()

        self._tasks.start_soon(serve)
        return scope

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(*_PEER_ERRORS):
            waiter = Waiter(reader, writer)
            await self._register(await waiter.read_seat(), waiter)

    async def _register(self, seat: str, waiter: Waiter) -> None:
        if seat in self.waiters:
            self.waiters.pop(seat).hang_up()
        name = seat.partition("\n")[0]  # see `waiter_name`
        if not self._has_route(name):
            waiter.send(error=f"the receiver has no route with the wait adapter for {name}")
            return
        self.waiters[seat] = waiter
        try:
            await waiter.listen()
        finally:
            if self.waiters.get(seat) is waiter:
                del self.waiters[seat]
