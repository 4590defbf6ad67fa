"""The mail tools over HTTP, as one service among others in a process."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wake_daemon.agents.mail_server import TeamMail
from wake_daemon.config.settings import Settings
from wake_daemon.process.lifecycle import in_background, run_until_signalled
from wake_daemon.process.logs import log
from wake_daemon.process.network import Address, address_of, listen
from wake_daemon.server.http import HttpServer
from wake_daemon.server.mcp.transports import http_app
from wake_daemon.storage.graph.connection import open_graph


class MailService:
    """A running mail server, as its process sees it."""

    is_stalled = False  # it has no loop of its own that could stall while the process answers

    def __init__(self, mail: TeamMail) -> None:
        self.mail = mail

    async def wait_until_ready(self) -> None:
        """Its socket holds any request that comes before it serves."""

    @property
    def status(self) -> str:
        return f"Mail tools: {self.mail.url}"


def serve_http(settings: Settings, address: Address, tools: str = "all") -> None:
    open_graph(settings.graph_path).close()
    with listen(address) as listener:
        log.info("mcp.ready", url=f"http://{address_of(listener)}/mcp")
        run_until_signalled(running_mail(settings, listener, tools))


@asynccontextmanager
async def running_mail(
    settings: Settings, listener: socket.socket, tools: str = "core"
) -> AsyncIterator[MailService]:
    """Serve the tools during the block."""
    address = address_of(listener)
    mail = TeamMail(f"http://{address}/mcp")
    server = HttpServer(http_app(settings, address, tools, mail), listener)
    async with in_background(server.serve_until_stopped, stop=server.stopping.set):
        yield MailService(mail)
