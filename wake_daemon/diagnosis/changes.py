"""Telling, for the price of a few `stat` calls, when a display is worth drawing again."""

from contextlib import suppress
from pathlib import Path

from wake_daemon.runtime.settings import Settings
from wake_daemon.state.schema import STATE_FILE
from wake_daemon.times import SECOND

# Ages grow, and turns go stale, with no write to any file.
_AT_LEAST_EVERY = 30 * SECOND


class Changes:
    """Watches the graph and the state file, for a caller that asks about once a second."""

    def __init__(self, settings: Settings) -> None:
        files = (settings.graph_path.resolve(), settings.state_dir / STATE_FILE)
        self._paths = [Path(f"{each}{suffix}") for each in files for suffix in ("", "-wal")]
        self._stamps: list[tuple[int, int]] = []
        self._looked_at, self._had_changed = 0, False

    def is_worth_a_look(self, now: int) -> bool:
        """A file is written before its commit is visible, so each change is worth two looks."""
        stamps = []
        for path in self._paths:
            with suppress(OSError):
                found = path.stat()
                # Any reader may make an empty log, which is no change.
                stamps += [(found.st_mtime_ns, found.st_size)] if found.st_size else []
        has_changed = stamps != self._stamps
        is_due = has_changed or self._had_changed or abs(now - self._looked_at) >= _AT_LEAST_EVERY
        self._stamps, self._had_changed = stamps, has_changed
        if is_due:
            self._looked_at = now
        return is_due
