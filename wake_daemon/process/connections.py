"""Accepting connections so that no peer can use up a service, however many it opens."""

import asyncio
import resource
import socket
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import anyio

from wake_daemon.process.lifecycle import in_background
from wake_daemon.process.logs import LogLimiter, log

MAX_CONNECTIONS = 1024

# How long a peer may take to send a whole request, or to read an answer and send the next request.
REQUEST_SECONDS = 10.0

# A newcomer has this long for its request before it may be pushed out by the next one.
_NEWCOMER_SECONDS = 0.25
_ACCEPT_AGAIN_SECONDS = 0.05


class Gate:
    """Limits one listener's connections, in number and in how long they may keep us waiting.

    When it is full, the connection that has kept us waiting longest makes room. One that is being
    served is never cut. A connection is known by its peer's address, or by itself if that has none.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: dict[Hashable, socket.socket] = {}
        self._deadlines: dict[Hashable, asyncio.TimerHandle] = {}  # the earliest first
        self._log_limiter = LogLimiter(time.monotonic)

    @asynccontextmanager
    async def admitting(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol]
    ) -> AsyncIterator[None]:
        """Give each connection to a new protocol during the block, and then close the listener."""

        async def connect(connection: socket.socket) -> None:
            try:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)
            except OSError:
                connection.close()

        with listener:
            async with in_background(lambda: self.accept_all(listener, connect)):
                yield

    async def accept_all(
        self, listener: socket.socket, serve: Callable[[socket.socket], Coroutine[Any, Any, None]]
    ) -> None:
        """Out of descriptors, asyncio's own loop floods the log, and anyio's gives up."""
        listener.setblocking(False)
        async with anyio.create_task_group() as connections:
            while True:
                await anyio.wait_readable(listener)
                shortage = self._accept_waiting(
                    listener, lambda connection: connections.start_soon(serve, connection)
                )
                if shortage:
                    if self._log_limiter.allows(shortage):
                        log.warning("connections.limited", listener=self._name, why=shortage)
                    if not self._make_room():
                        await anyio.sleep(_ACCEPT_AGAIN_SECONDS)

    @contextmanager
    def serving(self, peer: Hashable) -> Iterator[None]:
        """The peer's request is whole, so during the block it is we who keep it waiting."""
        connection = self._open.get(peer)
        self._stop_deadline(peer)
        try:
            yield
        finally:
            if connection and self._open.get(peer) is connection:
                self._start_deadline(peer)

    def _accept_waiting(
        self, listener: socket.socket, start: Callable[[socket.socket], object]
    ) -> str | None:
        """Returns what stands in the way, if not even one connection could be accepted."""
        room = self._room()
        for _ in range(room):
            try:
                connection, address = listener.accept()
            except (BlockingIOError, ConnectionError):
                break
            except OSError as error:
                return error.strerror
            peer = address[:2] if address else connection
            self._open[peer] = connection
            self._start_deadline(peer)
            start(connection)
        return None if room > 0 else "too many connections"

    def _room(self) -> int:
        # A process has up to four listeners, and needs descriptors for its own work too.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        limit = min(MAX_CONNECTIONS, descriptors // 6) if descriptors > 0 else MAX_CONNECTIONS
        if len(self._open) >= limit:
            for peer in [peer for peer, each in self._open.items() if each.fileno() < 0]:
                self._cut(peer)
        return limit - len(self._open)

    def _make_room(self) -> bool:
        latest = asyncio.get_running_loop().time() + REQUEST_SECONDS - _NEWCOMER_SECONDS
        peer = next(iter(self._deadlines), None)
        if peer is None or self._deadlines[peer].when() > latest:
            return False
        self._cut(peer)
        return True

    def _start_deadline(self, peer: Hashable) -> None:
        self._stop_deadline(peer)
        loop = asyncio.get_running_loop()
        self._deadlines[peer] = loop.call_later(REQUEST_SECONDS, self._cut, peer)

    def _stop_deadline(self, peer: Hashable) -> None:
        if peer in self._deadlines:
            self._deadlines.pop(peer).cancel()

    def _cut(self, peer: Hashable) -> None:
        """Whoever serves the connection then finds that the peer has left, and closes it."""
        self._stop_deadline(peer)
        with suppress(OSError):
            self._open.pop(peer).shutdown(socket.SHUT_RDWR)


def peer_of(transport: asyncio.BaseTransport | None) -> Hashable:
    """What a `Gate` knows this transport's connection by."""
    address = transport.get_extra_info("peername") if transport else None
    return tuple(address[:2]) if address else None
