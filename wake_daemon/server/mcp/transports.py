"""The two transports, which differ in one thing: how they know who is calling."""

import inspect
import socket
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from typing import Any

import anyio
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, TextContent, Tool
from starlette.applications import Starlette

from wake_daemon import __version__
from wake_daemon.agents.mail_server import TeamMail
from wake_daemon.config.settings import Settings
from wake_daemon.errors import Refused, WakeDaemonError
from wake_daemon.mailbox import tokens
from wake_daemon.mailbox.briefing import briefing
from wake_daemon.mailbox.caller import Caller, acting_as
from wake_daemon.mailbox.limits import BODY_BYTES
from wake_daemon.mailbox.replies import NOTICE
from wake_daemon.process.lifecycle import Service, run_until_signalled
from wake_daemon.process.logs import log
from wake_daemon.process.network import Address, address_of, listen
from wake_daemon.server.http import Listening, serving
from wake_daemon.server.mcp.paging import shorten_text
from wake_daemon.server.mcp.tool_sets import (
    READING_TOOLS,
    TOOL_SETS,
    ToolSet,
    annotations_of,
    without_empty,
)
from wake_daemon.server.mcp.tools import Tools
from wake_daemon.storage.graph.connection import open_graph

_INSTRUCTIONS = (
    "Mail between the agents of one team. When you are woken, or a result has `unread`, call"
    " check_inbox: it gives your mail and tasks, and marks the mail read. Call it again while"
    f" `more` is true. Send thanks and notices with priority low. {NOTICE}"
)

# A server on loopback answers only to these names, so that no web page can reach it by its own.
_LOOPBACK = [host + port for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]

# A call that waits for the graph's write lock holds a thread. Only a few may, so that threads are
# left for the calls that only read, and for the other services of the process.
_WRITERS = 4
_WRITER_WAITS_SECONDS = 30


def serve_stdio(settings: Settings, seat: str | None, tools: str = "all") -> None:
    with acting_as(settings, seat) as caller:  # a wrong name is better reported now
        known = caller.seat
    # This is how the briefing reaches an agent that the person has opened.
    instructions = _instructions_for(settings, known)
    _server(settings, lambda: known, TOOL_SETS[tools], instructions).run("stdio")


def serve_http(settings: Settings, address: Address, tools: str = "all") -> None:
    open_graph(settings.graph_path).close()

    @asynccontextmanager
    async def running(listener: socket.socket) -> AsyncIterator[Service]:
        bound = address_of(listener)
        mail = TeamMail(f"http://{bound}/mcp")
        async with serving(http_app(settings, bound, tools, mail), listener, "mcp"):
            log.info("mcp.ready", url=mail.url)
            yield Listening(lambda: f"Mail tools: {mail.url}")

    run_until_signalled(running(listen(address)))


def http_app(settings: Settings, address: Address, tools: str, team_mail: TeamMail) -> Starlette:
    """A server that takes the graph's tokens, and those of `team_mail`."""
    # Tokens are minted by a command, so no OAuth endpoint is advertised.
    auth = AuthSettings.model_validate(
        {"issuer_url": f"http://{address}", "resource_server_url": None}
    )
    verifier = _Tokens(settings, team_mail)
    server = _server(
        settings, _bearer_seat, TOOL_SETS[tools], _INSTRUCTIONS, auth=auth, token_verifier=verifier
    )

    async def brief(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        """Give each seat its own instructions, which hosts keep through a compaction."""
        result = await call_next(ctx)
        if isinstance(result, dict) and "instructions" in result:
            own = await anyio.to_thread.run_sync(_instructions_for, settings, _bearer_seat())
            return result | {"instructions": own}
        return result

    server.middleware.append(brief)
    on_loopback = TransportSecuritySettings(
        allowed_hosts=_LOOPBACK, allowed_origins=[f"http://{host}" for host in _LOOPBACK]
    )
    return server.streamable_http_app(
        transport_security=on_loopback if address.host in ("127.0.0.1", "::1") else None,
        host=address.host,
        stateless_http=True,
        json_response=True,
        max_request_body_size=8 * BODY_BYTES,  # JSON may spend six bytes on one
    )


def _instructions_for(settings: Settings, seat: str) -> str:
    return "\n\n".join(filter(None, [_INSTRUCTIONS, briefing(settings.graph_path, seat)]))


def _server(
    settings: Settings, seat: Callable[[], str], offered: ToolSet, instructions: str, **options: Any
) -> MCPServer:
    @contextmanager
    def caller() -> Iterator[Caller]:
        try:
            with acting_as(settings, seat()) as acting:
                yield acting
        except (WakeDaemonError, sqlite3.Error) as error:
            raise ToolError(str(error)) from None  # no other exception keeps its text

    server = _MailServer(
        offered,
        name="wake-daemon",
        instructions=instructions,
        version=__version__,
        log_level=None,
        **options,
    )
    tools = Tools(settings, caller)
    for name in offered.names:
        server.add_tool(getattr(tools, name), annotations=annotations_of(name))
    return server


class _MailServer(MCPServer):
    def __init__(self, offered: ToolSet, **options: Any) -> None:
        super().__init__(**options)
        self._offered = offered
        self._writers = anyio.Semaphore(_WRITERS)

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = self._offered.schema_of(tool.name, tool.input_schema)
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], *rest: Any, **more: Any) -> Any:
        """The SDK drops arguments that a tool does not have. An agent should hear of that."""
        arguments = without_empty(name, arguments)
        async with self._turn_for(name):
            result = await super().call_tool(name, arguments, *rest, **more)
        if isinstance(result, CallToolResult):
            shorten_text(result)
        known = list(inspect.signature(getattr(Tools, name)).parameters)[1:]
        if isinstance(result, CallToolResult) and (unknown := sorted(arguments.keys() - known)):
            warning = (
                f"Ignored {', '.join(unknown)}; the arguments are {', '.join(known) or 'none'}"
            )
            result.content.append(TextContent(type="text", text=warning))
            result.structured_content = {**(result.structured_content or {}), "ignored": warning}
        return result

    @asynccontextmanager
    async def _turn_for(self, tool: str) -> AsyncIterator[None]:
        if tool in READING_TOOLS:
            yield
            return
        with anyio.move_on_after(_WRITER_WAITS_SECONDS) as waiting:
            await self._writers.acquire()
        if waiting.cancelled_caught:
            raise ToolError("The graph is locked, and nothing was written; try again")
        try:
            yield
        finally:
            self._writers.release()


def _bearer_seat() -> str:
    token = get_access_token()
    if token is None:
        raise Refused("Unauthorized: no bearer token")
    return token.client_id


class _Tokens:
    """Looks in the graph on every request, so that a revoked token stops working at once."""

    def __init__(self, settings: Settings, team_mail: TeamMail) -> None:
        self._path, self._team_mail = settings.graph_path, team_mail

    async def verify_token(self, token: str) -> AccessToken | None:
        seat = self._team_mail.seat_of(token)
        seat = seat or await anyio.to_thread.run_sync(self._seat_of, token)
        return AccessToken(token=token, client_id=seat, scopes=[]) if seat else None

    def _seat_of(self, token: str) -> str | None:
        with closing(open_graph(self._path)) as db:
            return tokens.seat_of(db, token)
