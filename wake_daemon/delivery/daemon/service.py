"""The daemon as a service: start-up, the loops that repeat its step, and a prompt stop."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

import anyio

from wake_daemon.config.settings import Settings
from wake_daemon.delivery.daemon.commit_watch import CommitWatch
from wake_daemon.delivery.daemon.dispatcher import Dispatcher
from wake_daemon.delivery.daemon.heartbeat import Heartbeat
from wake_daemon.delivery.daemon.report import Health
from wake_daemon.delivery.daemon.step import Daemon
from wake_daemon.process.clock import wall_clock
from wake_daemon.process.files import make_private_folder
from wake_daemon.process.lifecycle import in_background, restoring_files
from wake_daemon.process.locks import holding_lock
from wake_daemon.process.logs import log
from wake_daemon.scheduling.scheduler import Attempt
from wake_daemon.storage.graph.connection import create_graph, migrate_if_allowed
from wake_daemon.storage.graph.reader import GraphReader
from wake_daemon.storage.state.schema import LOCK_FILE
from wake_daemon.storage.state.store import open_store
from wake_daemon.times import SECOND

# At a stop, POSTs under way get this long. One that is cut off is repeated under the same id.
_GRACE_SECONDS = 0.5

# The loop turns at least this often, so that `Health` can tell a rest from a stall.
_LONGEST_REST_SECONDS = 1.0

# After a step has started POSTs, it yields to the event loop this many times. Two turns get a POST
# onto the wire before the next step takes the processor. While more wakes are due, ten turns let a
# quick receiver answer too, so the next POSTs reuse these connections and need not open new ones.
_TURNS_TO_SEND, _TURNS_TO_BE_ANSWERED = 2, 10


class DaemonService:
    """Repeats the daemon's step, posts the wakes that it returns, and runs the heartbeat."""

    def __init__(
        self, settings: Settings, daemon: Daemon, dispatcher: Dispatcher, watch: CommitWatch
    ) -> None:
        self._settings, self.daemon, self._dispatcher = settings, daemon, dispatcher
        self._watch = watch
        self._ready = anyio.Event()
        self._stopping = False
        self.health = Health(daemon.report, time.monotonic)

    async def wait_until_ready(self) -> None:
        await self._ready.wait()

    @property
    def status(self) -> str:
        census = self.daemon.scheduler.census(wall_clock())
        routes = ", ".join(f"{count} {state}" for state, count in census.items()) or "none"
        return self.health.problem or f"Routes: {routes}. Log lag: {self.daemon.pump.lag}"

    @property
    def is_stalled(self) -> bool:
        return self.health.stall is not None

    async def run(self) -> None:
        async with anyio.create_task_group() as heartbeat:
            heartbeat.start_soon(self._beat)
            # Each POST is a task, and asyncio's group starts one sooner than anyio's does.
            with anyio.CancelScope() as grace:
                async with asyncio.TaskGroup() as posts:
                    while not self._stopping:
                        await self._step_and_rest(posts)
                    grace.deadline = anyio.current_time() + _GRACE_SECONDS
            heartbeat.cancel_scope.cancel()
        await self.daemon.finish()

    def stop(self) -> None:
        """Let `run` return. The present step is finished first, so none is ever half done."""
        self._stopping = True
        self._watch.interrupt()

    async def _step_and_rest(self, posts: asyncio.TaskGroup) -> None:
        attempts = await self.daemon.step()
        for attempt in attempts:
            posts.create_task(self._send(attempt))
        if attempts:
            turns = _TURNS_TO_BE_ANSWERED if self.daemon.has_more_due else _TURNS_TO_SEND
            for _ in range(turns):
                await asyncio.sleep(0)
        self.health.expect("main")
        self._announce_readiness()
        rest = self.daemon.rest()
        seconds = math.inf if rest is None else rest / SECOND
        await self._watch.wait(min(seconds, _LONGEST_REST_SECONDS))

    async def _send(self, attempt: Attempt) -> None:
        answer = await self._dispatcher.post(attempt.route.leader, attempt.wake)
        self.daemon.answered(attempt, answer)
        self._watch.interrupt()

    async def _beat(self) -> None:
        """Beats run on a thread, where waiting for the graph's write lock delays no wake."""
        await self._ready.wait()
        heartbeat = Heartbeat(self._settings, wall_clock)
        interval = self._settings.heartbeat_interval_seconds
        while True:
            self.health.expect("heartbeat")
            await anyio.to_thread.run_sync(heartbeat.beat, abandon_on_cancel=True)
            self.health.expect("heartbeat", within=interval)
            await anyio.sleep(interval)

    def _announce_readiness(self) -> None:
        pump = self.daemon.pump
        if (
            self._ready.is_set()
            or self.health.problem
            or not (pump.is_positioned and pump.position)
        ):
            return
        self._ready.set()
        routes = self.daemon.scheduler.census(wall_clock()).total()
        graph, cursor = str(self._settings.graph_path), pump.position.cursor.log_id
        log.info("daemon.ready", graph=graph, cursor=cursor, lag=pump.lag, routes=routes)


@asynccontextmanager
async def running_daemon(settings: Settings) -> AsyncIterator[DaemonService]:
    _prepare_files(settings)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        lock = stack.enter_context(holding_lock(settings.state_dir / LOCK_FILE, "daemon"))
        store, saved = await enter(open_store(settings.state_dir))
        await enter(restoring_files(lock.restore_if_deleted, store.file.restore_if_deleted))
        graph = stack.enter_context(closing(GraphReader(settings.graph_path)))
        daemon = Daemon(graph, store, saved, settings.rules, wall_clock)
        dispatcher = await enter(Dispatcher(settings, wall_clock))
        watch = stack.enter_context(CommitWatch(settings.graph_path))
        service = DaemonService(settings, daemon, dispatcher, watch)
        async with in_background(service.run, service.stop):
            yield service
    log.info("daemon.stopped")


def _prepare_files(settings: Settings) -> None:
    if settings.graph_setting is None:
        create_graph(settings.graph_path, wall_clock())
    # A wrong path is refused before the state folder is created. A graph that is only locked is
    # no mistake, and the loop waits for it.
    with suppress(sqlite3.OperationalError):
        migrate_if_allowed(settings.graph_path)
    make_private_folder(settings.state_dir)
