"""The HTTP server under the mail tools: uvicorn, behind our limits on connections."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import anyio
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wake_daemon.process.connections import Gate


class HttpServer(uvicorn.Server):
    """A uvicorn that leaves signals to the owner of the process, and costs nothing while idle."""

    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            self._answer,
            interface="asgi3",
            proxy_headers=False,  # the gate knows a connection by its true address
            log_config=None,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        self._app, self._listener, self._gate = app, listener, Gate("mcp")
        self.stopping = anyio.Event()

    async def serve_until_stopped(self) -> None:
        await self.serve(sockets=[])  # the gate does the accepting

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to look for a stop and to renew `Date`."""
        async with self._gate.admitting(self._listener, self._new_protocol):
            await self.stopping.wait()

    def _new_protocol(self) -> asyncio.Protocol:
        return self.config.http_protocol_class(  # type: ignore[call-arg]
            config=self.config, server_state=self.server_state, app_state=self.lifespan.state
        )

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The deadline on a request runs until the last of its body has come."""
        with ExitStack() as served:

            async def receive_and_note() -> Message:
                message = await receive()
                if message["type"] == "http.request" and not message.get("more_body"):
                    served.enter_context(self._gate.serving(scope["client"]))
                return message

            await self._app(scope, receive_and_note, send)
