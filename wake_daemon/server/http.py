"""Serving an ASGI app with uvicorn, so that no peer can use the process up."""

import asyncio
import resource
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

import anyio
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from wake_daemon.process.lifecycle import in_background
from wake_daemon.process.logs import LogLimiter, log

MAX_CONNECTIONS = 1024
# How long a peer may take to send a whole request, or to read an answer and send the next request.
REQUEST_SECONDS = 10.0
# Requests under way at a stop get this long to finish, so that a hand-over is still recorded.
GRACE_SECONDS = 1  # uvicorn adds a tenth, which covers a command's default grace
_BACKLOG = 1024

_Peer = tuple[str, int] | None


@dataclass(frozen=True, slots=True)
class Listening:
    """A `Service` that only answers requests, so it is ready at once and has no loop to stall."""

    describe: Callable[[], str]
    is_stalled = False

    async def wait_until_ready(self) -> None:
        """Its socket holds any request that comes before it serves."""

    @property
    def status(self) -> str:
        return self.describe()


def _most_connections() -> int:
    """The process needs descriptors for its own work too, and may have a second listener."""
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MAX_CONNECTIONS, descriptors // 4) if descriptors > 0 else MAX_CONNECTIONS


def _accepted_at_once() -> int:
    """How many connections the event loop accepts in one round.

    It takes about four rounds to count a connection and cut another. Those accepted meanwhile must
    not use up the descriptors, since the loop would then accept nothing for a second.
    """
    return max(1, min(16, _most_connections() // 16))


class _ConnectionLimits:
    """Limits a listener's connections, in number and in how long they may keep us waiting.

    When there are too many, the one that has kept us waiting longest is cut. A connection whose
    request is being served is never cut.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: dict[_Peer, asyncio.Transport] = {}
        self._deadlines: dict[_Peer, asyncio.TimerHandle] = {}  # the earliest first
        self._log_limiter = LogLimiter(time.monotonic)

    def opened(self, peer: _Peer, transport: asyncio.Transport) -> None:
        self._open[peer] = transport
        self._start_deadline(peer)
        if len(self._open) > _most_connections():
            if self._log_limiter.allows(self._name):
                log.warning("connections.limited", listener=self._name, why="too many connections")
            self._cut(next(iter(self._deadlines)))

    def closed(self, peer: _Peer) -> None:
        self._open.pop(peer, None)
        self._stop_deadline(peer)

    @contextmanager
    def serving(self, peer: _Peer) -> Iterator[None]:
        """The peer's request is whole, so during the block it is we who keep it waiting."""
        self._stop_deadline(peer)
        try:
            yield
        finally:
            if peer in self._open:
                self._start_deadline(peer)

    def _start_deadline(self, peer: _Peer) -> None:
        self._stop_deadline(peer)
        self._deadlines[peer] = asyncio.get_running_loop().call_later(
            REQUEST_SECONDS, self._cut, peer
        )

    def _stop_deadline(self, peer: _Peer) -> None:
        if peer in self._deadlines:
            self._deadlines.pop(peer).cancel()

    def _cut(self, peer: _Peer) -> None:
        self._open[peer].abort()
        self.closed(peer)


class _Server(uvicorn.Server):
    """A uvicorn that leaves signals to the owner of the process, and costs nothing while idle."""

    def __init__(self, app: ASGIApp, listener: socket.socket, name: str) -> None:
        limits = _ConnectionLimits(name)

        class LimitedProtocol(H11Protocol):
            def connection_made(self, transport: Any) -> None:
                super().connection_made(transport)
                # An answer's head and body are two writes, and the second must not wait for an ACK.
                transport.get_extra_info("socket").setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
                )
                limits.opened(self.client, transport)

            def connection_lost(self, exc: Exception | None) -> None:
                limits.closed(self.client)
                super().connection_lost(exc)

        config = uvicorn.Config(
            self._answer,
            interface="asgi3",
            http=LimitedProtocol,
            backlog=_accepted_at_once(),
            proxy_headers=False,  # the limits know a connection by its true address
            log_config=None,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._app, self._listener, self._limits = app, listener, limits
        self.stopping = anyio.Event()

    async def serve_until_stopped(self) -> None:
        await self.serve(sockets=[self._listener])

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        """uvicorn's own loop wakes ten times a second, to look for a stop and to renew `Date`."""
        self._listener.listen(_BACKLOG)  # asyncio has set that to the number accepted at once
        await self.stopping.wait()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The deadline on a request runs until the last of its body has come."""
        with ExitStack() as served:

            async def receive_and_note() -> Message:
                message = await receive()
                if message["type"] == "http.request" and not message.get("more_body"):
                    served.enter_context(self._limits.serving(scope["client"]))
                return message

            await self._app(scope, receive_and_note, send)


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, name: str) -> AsyncIterator[None]:
    """Answer on `listener` during the block, and close it afterwards. `name` is for the log."""
    server = _Server(app, listener, name)
    async with in_background(server.serve_until_stopped, stop=server.stopping.set):
        yield
