"""Writing to a pipe or terminal whose reader may have stopped, without waiting for it."""

import atexit
import select
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

MAX_WAITING_LINES = 10_000

_LAST_WORDS_SECONDS = 0.3

# Whoever redraws a terminal holds this. A line that another thread logged meanwhile would move the
# cursor, and the next redraw would erase that line in place of the old drawing.
stderr_lock = threading.Lock()


def takes_output(descriptor: int, within: float | None = 0) -> bool:
    """Whether writing up to `select.PIPE_BUF` bytes would end at once, be it with an error."""
    try:
        return bool(select.select([], [descriptor], [], within)[1])
    except OSError:
        return True


class PatientStderr:
    """Writes a line at once if stderr takes it. Otherwise the line waits, for a thread to write.

    Lines beyond a limit are dropped, and `on_loss` is told how many once the rest are out.
    """

    def __init__(self, on_loss: Callable[[int], None]) -> None:
        self._on_loss = on_loss
        self._waiting: deque[str] = deque()
        self._lost = 0
        self._lock = threading.Lock()
        self._writer: threading.Thread | None = None
        atexit.register(self._finish)

    def write(self, line: str) -> None:
        with self._lock:
            if not self._writer and len(line) < select.PIPE_BUF and takes_output(2):
                _write(f"{line}\n")
            elif len(self._waiting) >= MAX_WAITING_LINES:
                self._lost += 1
            else:
                self._waiting.append(f"{line}\n")
                if not self._writer:
                    self._writer = threading.Thread(target=self._catch_up, daemon=True)
                    self._writer.start()

    debug = info = warning = error = critical = write

    def _catch_up(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    lost, self._lost, self._writer = self._lost, 0, None
                    break
                line = self._waiting.popleft()
            for start in range(0, len(line), select.PIPE_BUF):
                # A thread that waited within `write` would hold a lock that Python needs to exit.
                takes_output(2, within=None)
                _write(line[start : start + select.PIPE_BUF])
        if lost:
            self._on_loss(lost)

    def _finish(self) -> None:
        writer = self._writer
        if writer:
            writer.join(_LAST_WORDS_SECONDS)


def _write(text: str) -> None:
    """Losing a line to a full disk or a closed pipe must not stop the wakes."""
    with stderr_lock, suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()
