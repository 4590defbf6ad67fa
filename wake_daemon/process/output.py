"""Writing to a pipe or terminal whose reader may have stopped, without waiting for it."""

import atexit
import select
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from logging import LogRecord, makeLogRecord
from logging.handlers import QueueListener
from queue import Queue

MAX_WAITING_LINES = 10_000

_EXIT_WAIT_SECONDS = 0.3

# Whoever redraws a terminal holds this. A line that another thread logged meanwhile would move the
# cursor, and the next redraw would erase that line in place of the old drawing.
stderr_lock = threading.Lock()


def takes_output(descriptor: int, within: float | None = 0) -> bool:
    """Whether writing up to `select.PIPE_BUF` bytes would succeed or fail without waiting."""
    try:
        return bool(select.select([], [descriptor], [], within)[1])
    except OSError:
        return True


class StderrQueue(QueueListener):
    """Where log lines go. They queue for the listener's thread whenever stderr is not ready.

    Otherwise a line is written at once, since waking that thread would delay the event loop.
    Lines that find the queue full are dropped, and `on_loss` is told how many once it is empty.
    """

    def __init__(self, on_loss: Callable[[int], None]) -> None:
        self._waiting: Queue[LogRecord] = Queue(MAX_WAITING_LINES)
        super().__init__(self._waiting)
        self._on_loss, self._lost, self._lock = on_loss, 0, threading.Lock()
        self.start()
        atexit.register(self._finish)

    def write(self, line: str) -> None:
        with self._lock:
            if self._is_idle() and len(line) < select.PIPE_BUF and takes_output(2):
                _write(f"{line}\n")
            elif self._waiting.full():
                self._lost += 1
            else:
                self._waiting.put(makeLogRecord({"msg": f"{line}\n"}))

    debug = info = warning = error = critical = write

    def handle(self, record: LogRecord) -> None:
        for start in range(0, len(record.msg), select.PIPE_BUF):
            # A thread that waited within `write` would hold a lock that Python needs to exit.
            takes_output(2, within=None)
            _write(record.msg[start : start + select.PIPE_BUF])
        if self._lost and self._waiting.empty():
            with self._lock:
                lost, self._lost = self._lost, 0
            self._on_loss(lost)

    def _is_idle(self) -> bool:
        return not self._waiting.unfinished_tasks

    def _finish(self) -> None:
        """The listener's own `stop` would wait for ever if stderr were stuck."""
        with self._waiting.all_tasks_done:
            self._waiting.all_tasks_done.wait_for(self._is_idle, _EXIT_WAIT_SECONDS)


def _write(text: str) -> None:
    """Losing a line to a full disk or a closed pipe must not stop the wakes."""
    with stderr_lock, suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()
