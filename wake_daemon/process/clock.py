"""The one place that reads the wall clock. Everything else is handed a `Clock` or a `now`."""

import time
from collections.abc import Callable

Clock = Callable[[], int]


def wall_clock() -> int:
    """Milliseconds since the epoch."""
    return time.time_ns() // 1_000_000
