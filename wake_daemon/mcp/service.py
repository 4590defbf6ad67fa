"""The mail tools over HTTP, as one service among others in a process."""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
import uvicorn

from wake_daemon.hosts.team_mail import TeamMail
from wake_daemon.mcp.server import http_config
from wake_daemon.runtime.lifecycle import in_background
from wake_daemon.runtime.listening import address_of
from wake_daemon.runtime.settings import Settings


class MailService:
    """A team's running mail server, as its process sees it."""

    is_stalled = False  # it has no loop of its own that could stall while the process answers

    def __init__(self, mail: TeamMail) -> None:
        self.mail = mail

    async def wait_until_ready(self) -> None:
        """Its socket holds any request that comes before it serves."""

    @property
    def status(self) -> str:
        return f"Mail tools: {self.mail.url}"


@asynccontextmanager
async def running_mail(settings: Settings, listener: socket.socket) -> AsyncIterator[MailService]:
    """Serve the core tools during the block."""
    address = address_of(listener)
    mail = TeamMail(f"http://{address}/mcp")
    server = _GuestServer(http_config(settings, address, "core", mail))
    async with in_background(lambda: server.serve([listener]), stop=server.stopping.set):
        yield MailService(mail)


class _GuestServer(uvicorn.Server):
    """A uvicorn that leaves signals to the owner of the process, and costs nothing while idle."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = anyio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to look for a stop and to renew `Date`."""
        await self.stopping.wait()
