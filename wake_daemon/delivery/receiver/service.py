"""`wake-daemon receive`: start-up, serving, and a prompt stop."""

import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

from wake_daemon.agents.agent import AgentContext
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.mail_server import TeamMail
from wake_daemon.agents.saved import FOLDER
from wake_daemon.agents.supervisor import running_agents
from wake_daemon.config.settings import Settings
from wake_daemon.config.teams import Team
from wake_daemon.delivery.receiver.handler import WakeHandler
from wake_daemon.delivery.receiver.routes import Followers, Routes
from wake_daemon.hosts.acp import AcpAdapter
from wake_daemon.hosts.commands import Commands
from wake_daemon.hosts.resources import InFlightDeliveries, Resources
from wake_daemon.hosts.wait.adapter import WaitAdapter
from wake_daemon.hosts.wait.server import WaiterSocket
from wake_daemon.process import network
from wake_daemon.process.clock import Clock, wall_clock
from wake_daemon.process.connections import Gate
from wake_daemon.process.files import make_private_folder
from wake_daemon.process.lifecycle import background_tasks, restoring_files
from wake_daemon.process.locks import holding_lock
from wake_daemon.process.logs import log
from wake_daemon.process.network import Address, address_of, listen
from wake_daemon.storage.record import open_record

# Hand-overs under way at a stop get this long to be recorded: a command's default grace, and a bit.
_GRACE_SECONDS = 1.1


class Receiver:
    """A running receiver, as its process sees it."""

    is_stalled = False  # it has no loop of its own that could stall while the process answers

    def __init__(self, routes: Routes, address: Address) -> None:
        self._routes, self.address = routes, address

    async def wait_until_ready(self) -> None:
        """It listens from the moment that it is opened."""

    @property
    def status(self) -> str:
        return f"Routes: {len(self._routes.current())}"


@asynccontextmanager
async def running_receiver(
    settings: Settings,
    manifest: Path | None,
    address: Address | socket.socket,
    team_mail: TeamMail | None = None,
) -> AsyncIterator[Receiver]:
    """Serve wakes during the block. Only a manifest that is named must exist already."""
    path, folder = (manifest or settings.manifest_path).absolute(), settings.receiver_dir
    routes = Routes(path, required=manifest is not None)
    make_private_folder(folder)
    with (
        holding_lock(folder / "receiver.lock", "receiver") as lock,
        listen(address) if isinstance(address, Address) else address as listener,
    ):
        async with (
            receiving(
                routes,
                folder,
                listener,
                wall_clock,
                settings.owner,
                team=settings.team,
                team_mail=team_mail,
                certificates=settings.certificates,
                restore_lock=lock.restore_if_deleted,
            ),
        ):
            receiver = Receiver(routes, address_of(listener))
            where = {"listen": str(receiver.address), "manifest": str(path)}
            log.info("receiver.ready", **where, routes=len(routes.current()))
            yield receiver
    log.info("receiver.stopped")


@asynccontextmanager
async def receiving(
    routes: Routes,
    folder: Path,
    listener: socket.socket,
    clock: Clock,
    owner: str | None = None,
    *,
    team: Team | None = None,
    team_mail: TeamMail | None = None,
    certificates: Mapping[str, str] | None = None,
    restore_lock: Callable[[], None] = lambda: None,
) -> AsyncIterator[None]:
    """Answer on `listener` during the block. The caller holds the folder's lock."""
    # A team's folder holds its graph, with every key, and the record of where its commands go.
    own_files = (routes.path, folder / FOLDER, *([team.folder] if team else []))
    trusted = network.client_context(certificates or {})
    context = AgentContext(folder, clock, owner, own_files, team, team_mail)
    async with (
        AsyncExitStack() as files,
        running_agents(context, lambda: _launches(routes)) as agents,
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True, ssl=trusted)
        ) as http,
        background_tasks() as tasks,
    ):
        record = await files.enter_async_context(open_record(folder, clock))
        door = WaiterSocket(folder, lambda seat: _has_wait_route(routes, seat), tasks)
        commands = Commands(record, folder, tasks, clock)
        await commands.resume()
        resources = Resources(
            commands,
            InFlightDeliveries(record, tasks),
            door.waiters,
            http,
            clock,
            agents,
            folder,
            team.folder if team else None,
        )
        routes.watch(Followers(tasks, resources).update)
        gate = Gate("receiver")
        handler = WakeHandler(routes, record, resources, clock, gate)
        server = web.Server(handler, access_log=None, auto_decompress=False, keepalive_timeout=5)
        runner = web.ServerRunner(server, shutdown_timeout=_GRACE_SECONDS)
        await runner.setup()
        try:
            # A request looks at the manifest too. This reports a bad edit when it is made.
            upkeep = restoring_files(
                restore_lock,
                routes.current,
                record.file.restore_if_deleted,
                door.restore_if_deleted,
            )
            async with upkeep, gate.admitting(listener, server):
                yield
        finally:
            agents.stop()  # first, since the grace below may use most of the time for a stop
            await runner.cleanup()


def _launches(routes: Routes) -> list[AgentConfig]:
    return [
        each.adapter.launch(each.seat)
        for each in routes.current().values()
        if isinstance(each.adapter, AcpAdapter)
    ]


def _has_wait_route(routes: Routes, seat: str) -> bool:
    return any(
        each.seat == seat and isinstance(each.adapter, WaitAdapter)
        for each in routes.current().values()
    )
