"""The sd_notify protocol: datagrams to `NOTIFY_SOCKET`, and nothing without one."""

import os
import socket
from contextlib import suppress


class Notifier:
    """Tells systemd that this process is ready, alive or stopping."""

    def __init__(self) -> None:
        # Taken out of the environment, so that the agents we start do not speak for us.
        address, period, pid = (
            os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        )
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watched = period.isdecimal() and int(period) > 0 and pid in ("", str(os.getpid()))
        self._status = ""
        # The seconds between two calls of `alive`: a quarter of the watchdog's period, or less.
        self.interval = min(1.0, int(period) / 4e6) if self._watched else 1.0

    def ready(self, status: str) -> None:
        self._status = status
        self._send(f"READY=1\nSTATUS={status}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    @property
    def has_listener(self) -> bool:
        return bool(self._address)

    def alive(self, status: str) -> None:
        """Feed the watchdog, and pass on a status that has changed."""
        if self._watched:
            self._send("WATCHDOG=1")
        if status != self._status:
            self._status = status
            self._send(f"STATUS={status}")

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(0.1)
                sender.sendto(message.encode(), self._address)
