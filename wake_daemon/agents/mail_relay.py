"""Serving a stdio mail server from outside a sandbox, since the graph is hidden within it."""

import secrets
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio
from anyio.abc import SocketAttribute, SocketStream, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from wake_daemon.agents.framing import MAX_LINE_BYTES
from wake_daemon.agents.process import AgentProcess
from wake_daemon.process.lifecycle import in_background

_TOKEN_WITHIN_SECONDS = 10
# Each server is a process outside the sandbox, so an agent must not be able to start any number.
_MOST_SERVERS = 4
_HANG_UPS = (
    *(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError),
    *(anyio.IncompleteRead, anyio.DelimiterNotFound),
)


class MailRelay:
    """A loopback port for one agent. A connection that gives its token gets its seat's server."""

    def __init__(
        self, token: str, start_server: Callable[[], AbstractAsyncContextManager[AgentProcess]]
    ) -> None:
        self._token, self._start_server = token.encode(), start_server
        self._servers = anyio.Semaphore(_MOST_SERVERS)

    async def open(self, tasks: TaskGroup) -> int:
        """Listen until these tasks are cancelled, and return the port."""
        listener = await anyio.create_tcp_listener(local_host="127.0.0.1")

        async def serve() -> None:
            async with listener:
                await listener.serve(self._relay)

        tasks.start_soon(serve)
        return listener.extra(SocketAttribute.local_port)

    async def _relay(self, connection: SocketStream) -> None:
        lines = BufferedByteReceiveStream(connection)
        async with connection:
            with suppress(*_HANG_UPS):
                with anyio.fail_after(_TOKEN_WITHIN_SECONDS):
                    given = await lines.receive_until(b"\n", len(self._token) + 1)
                if secrets.compare_digest(given, self._token):
                    async with self._servers, self._start_server() as server:
                        await _pass_lines(lines, connection, server)


async def _pass_lines(
    requests: BufferedByteReceiveStream, answers: SocketStream, server: AgentProcess
) -> None:
    """Until the server ends, which it does when the agent has no more to ask."""

    async def pass_requests() -> None:
        with suppress(*_HANG_UPS):
            while True:
                server.write_line(await requests.receive_until(b"\n", MAX_LINE_BYTES))
        server.close_input()

    async with in_background(pass_requests):
        while isinstance(line := await server.read_line(), bytes) and line:
            await answers.send(line)
