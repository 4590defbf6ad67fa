"""`wake-daemon receive`: start-up, serving, and a prompt stop."""

import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

from wake_daemon.hosts.acp.adapter import AcpAdapter
from wake_daemon.hosts.acp.agent import Surroundings
from wake_daemon.hosts.acp.agents import running_agents
from wake_daemon.hosts.acp.launch import Launch
from wake_daemon.hosts.acp.seat_files import FOLDER
from wake_daemon.hosts.commands import Commands
from wake_daemon.hosts.last_steps import LastSteps
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.team_mail import TeamMail
from wake_daemon.hosts.wait import WaitAdapter
from wake_daemon.hosts.waiters import WaiterSocket
from wake_daemon.receiver.followers import Followers
from wake_daemon.receiver.record import open_record
from wake_daemon.receiver.routes import Routes
from wake_daemon.receiver.server import WakeHandler
from wake_daemon.runtime import tls
from wake_daemon.runtime.clock import Clock, wall_clock
from wake_daemon.runtime.connections import Gate
from wake_daemon.runtime.lifecycle import background_tasks
from wake_daemon.runtime.listening import Address, address_of, listen
from wake_daemon.runtime.locks import holding_lock
from wake_daemon.runtime.logs import log
from wake_daemon.runtime.private_files import make_private_folder
from wake_daemon.runtime.settings import Settings
from wake_daemon.runtime.teams import Team
from wake_daemon.runtime.upkeep import keeping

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
                keep_lock=lock.keep,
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
    keep_lock: Callable[[], None] = lambda: None,
) -> AsyncIterator[None]:
    """Answer on `listener` during the block. The caller holds the folder's lock."""
    # A team's folder holds its graph, with every key, and the record of where its commands go.
    own_files = (routes.path, folder / FOLDER, *([team.folder] if team else []))
    trusted = tls.client_context(certificates or {})
    around = Surroundings(folder, clock, owner, own_files, team, team_mail)
    async with (
        AsyncExitStack() as files,
        running_agents(around, lambda: _launches(routes)) as agents,
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True, ssl=trusted)
        ) as http,
        background_tasks() as tasks,
    ):
        record = files.enter_context(open_record(folder, clock))
        door = WaiterSocket(folder, lambda seat: _has_wait_route(routes, seat), tasks)
        commands = Commands(record, folder, tasks, clock)
        commands.resume()
        resources = Resources(
            commands,
            LastSteps(record, tasks),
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
            upkeep = keeping(keep_lock, routes.current, record.file.keep, door.keep)
            async with upkeep, gate.admitting(listener, server):
                yield
        finally:
            agents.stop()  # first, since the grace below may use most of the time for a stop
            await runner.cleanup()


def _launches(routes: Routes) -> list[Launch]:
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
