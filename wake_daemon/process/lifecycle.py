"""The owner of a process: it opens services, speaks to systemd for them, and closes them."""

import asyncio
import gc
import inspect
import os
import resource
import signal
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from typing import Any, Protocol

import anyio
from anyio.abc import TaskGroup

from wake_daemon.errors import ConfigError, WakeDaemonError
from wake_daemon.process.logs import FaultLog
from wake_daemon.process.systemd import Notifier

# Stored state is safe at any instant, so a stop that something holds up is simply cut short.
_STOP_WITHIN_SECONDS = 1.5

LOOK_EVERY_SECONDS = 1.0

_last_acts: list[Callable[[], None]] = []


class Service(Protocol):
    """What a service's context manager yields. It runs until that context is left."""

    async def wait_until_ready(self) -> None: ...

    @property
    def status(self) -> str:
        """One line for `systemctl status`."""

    @property
    def is_stalled(self) -> bool:
        """Whether it has stopped working in a way that a restart might mend."""


def run_until_signalled(
    *services: AbstractAsyncContextManager[Service], stop_within: float | None = None
) -> None:
    """Open the services in order, and close them in reverse at SIGTERM, SIGINT or SIGHUP."""
    # Each hung peer holds a socket, so the process takes as many descriptors as it may.
    with suppress(ValueError, OSError):
        _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (ceiling, ceiling))
    # A burst of mail makes many objects that stay queued and are in no cycle. At Python's default
    # threshold, searching them for garbage takes a twentieth of the daemon's time in such a burst.
    gc.set_threshold(20_000)
    try:
        anyio.run(_run, services, stop_within or _STOP_WITHIN_SECONDS)
    except ExceptionGroup as group:
        # A background task that ends the process on purpose is shown as one line, like any error.
        cause: Exception = group
        while isinstance(cause, ExceptionGroup) and len(cause.exceptions) == 1:
            cause = cause.exceptions[0]
        if isinstance(cause, WakeDaemonError):
            raise cause from None
        raise


@asynccontextmanager
async def in_background(
    work: Callable[[], Coroutine[Any, Any, None]], stop: Callable[[], None] | None = None
) -> AsyncIterator[None]:
    """Run `work` beside the block. At its end, call `stop` and wait, or else cancel the work."""
    async with background_tasks(stop) as group:
        group.start_soon(work)
        yield


@asynccontextmanager
async def background_tasks(stop: Callable[[], None] | None = None) -> AsyncIterator[TaskGroup]:
    """A group for tasks that run beside the block, and end as those of `in_background` do."""
    failure = None
    async with anyio.create_task_group() as group:
        try:
            yield group
        except Exception as error:
            # A task group would wrap the error, and the command line would then show a traceback
            # where it should show one line, as when the next service's port is taken.
            failure = error
        (stop or group.cancel_scope.cancel)()
    if failure:
        raise failure


@contextmanager
def at_stop_deadline(act: Callable[[], None]) -> Iterator[None]:
    """If a stop is cut short during the block, `act` is called first, on another thread."""
    _last_acts.append(act)
    try:
        yield
    finally:
        _last_acts.remove(act)


def exit_quietly_on_signals() -> None:
    """For the moments of start-up, before there is anything to finish."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))


def restoring_files(*keepers: Callable[[], object]) -> AbstractAsyncContextManager[None]:
    """Call these functions, async or not, in order and once a second during the block.

    Put the one for the folder's lock first, so that no file is restored in a folder that another
    process has taken.
    """

    async def keep() -> None:
        trouble = FaultLog("files")
        while True:
            await anyio.sleep(LOOK_EVERY_SECONDS)
            try:
                for keeper in keepers:
                    if inspect.isawaitable(result := keeper()):
                        await result
            except (ConfigError, OSError, sqlite3.Error) as error:
                trouble.seen(error)
            else:
                trouble.over()

    return in_background(keep)


async def _run(
    services: Sequence[AbstractAsyncContextManager[Service]], stop_within: float
) -> None:
    # aiohttp looks names up on asyncio's own thread pool, where each hung lookup holds a thread.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=128))
    notifier, stop_signals = Notifier(), [signal.SIGTERM, signal.SIGINT]
    # A terminal that is closed must not leave agents behind. Under `nohup` the process runs on.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        stop_signals.append(signal.SIGHUP)
    async with AsyncExitStack() as stack:
        signals = stack.enter_context(anyio.open_signal_receiver(*stop_signals))
        running = [await stack.enter_async_context(each) for each in services]
        async with anyio.create_task_group() as reporting:
            reporting.start_soon(_once_ready, running, notifier)
            await anext(signals)
            reporting.cancel_scope.cancel()
        notifier.stopping()
        deadline = threading.Timer(stop_within, _cut_short)
        deadline.daemon = True
        deadline.start()


def _cut_short() -> None:
    try:
        for act in _last_acts.copy():
            act()
    finally:
        os._exit(0)


async def _once_ready(services: Sequence[Service], notifier: Notifier) -> None:
    for service in services:
        await service.wait_until_ready()
    await _report_to_systemd(services, notifier)


async def _report_to_systemd(services: Sequence[Service], notifier: Notifier) -> None:
    def status() -> str:
        return "; ".join(service.status for service in services)

    notifier.ready(status())
    while notifier.has_listener:
        await anyio.sleep(notifier.interval)
        if not any(service.is_stalled for service in services):
            notifier.alive(status())
