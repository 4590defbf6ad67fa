"""Sleeping until the graph may have a new commit."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

if sys.platform == "linux":
    from asyncinotify import Inotify, Mask

_FIRST_LOOK, _IDLE_LOOK, _POLL = 0.001, 1.0, 0.1
_REWATCH_FROM = 0.004  # a file that keeps sending events is still the right one


class CommitWatch:
    """Watches the `-wal` file through inotify, and polls where that is not to be had.

    A write to that file can come before its commit is visible, and no event says when it is. So
    after each event the log is read again after 1, 2, 4 ms and so on, slowing to once a second.
    """

    def __init__(self, graph_path: Path) -> None:
        self._graph_path = graph_path
        self._inotify: Inotify | None = None
        self._pause, self._watching = _FIRST_LOOK, False
        self._loop, self._woken = asyncio.get_running_loop(), asyncio.Event()
        if sys.platform == "linux":
            with suppress(OSError):
                self._inotify = Inotify()
                self._loop.add_reader(self._inotify.fd, self._file_written, self._inotify.fd)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._inotify:
            self._loop.remove_reader(self._inotify.fd)
            self._inotify.close()

    async def wait(self, at_most: float) -> None:
        """Return when it is worth reading the log, when interrupted, or after `at_most` seconds."""
        if not self._watching or self._pause > _REWATCH_FROM:
            self._watching = self._watch()
        pause = min(at_most, self._pause if self._watching else _POLL)
        self._pause = min(self._pause * 2, _IDLE_LOOK)
        timer = self._loop.call_later(pause, self.interrupt)
        await self._woken.wait()
        self._woken.clear()
        timer.cancel()

    def interrupt(self) -> None:
        """End the present wait, or else the next."""
        self._woken.set()

    def _file_written(self, inotify_fd: int) -> None:
        os.read(inotify_fd, 4096)  # all events mean the same, so they are dropped unparsed
        self._pause = _FIRST_LOOK
        self.interrupt()

    def _watch(self) -> bool:
        """Watching a file again does no harm, and follows one that was replaced."""
        if self._inotify:
            with suppress(OSError):
                self._inotify.add_watch(f"{self._graph_path.resolve()}-wal", Mask.MODIFY)
                return True
        return False
