"""`print`: the text on the receiver's stdout."""

import sys

import anyio

from wake_daemon.hosts.base import Adapter, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources

_STDOUT = anyio.CapacityLimiter(1)  # one writer at a time, so that lines never mix


class PrintAdapter(Adapter):
    """Prints each wake, for trying things out or for a program that reads the pipe."""

    name = "print"

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        def write() -> None:
            sys.stdout.buffer.write(f"{wake.text}\n".encode())
            sys.stdout.buffer.flush()

        # On a thread, because a pipe that nobody drains must not hold up the other seats.
        await anyio.to_thread.run_sync(write, abandon_on_cancel=True, limiter=_STDOUT)


HOST = Host(PrintAdapter)
