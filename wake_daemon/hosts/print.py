"""`print`: the text on the receiver's stdout."""

import os
import sys

import anyio

from wake_daemon.errors import HandoverFailed
from wake_daemon.hosts.base import Adapter, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.process.output import takes_output

_LOOK_AGAIN_SECONDS = 0.05


class PrintAdapter(Adapter):
    """Prints each wake, for trying things out or for a program that reads the pipe."""

    name = "print"

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        if sys.stdout is None:
            raise HandoverFailed("the receiver's stdout is closed")
        # A write that waited for a full pipe could not be called off, and its retry would follow.
        while not takes_output(sys.stdout.fileno()):  # noqa: ASYNC110
            await anyio.sleep(_LOOK_AGAIN_SECONDS)
        os.write(sys.stdout.fileno(), f"{wake.text}\n".encode())


HOST = Host(PrintAdapter)
