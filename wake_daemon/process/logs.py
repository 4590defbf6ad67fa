"""Log set-up. No line ever holds a subject, a body, a tag, a key or a URL."""

import logging
import os
import sys
import time
from collections.abc import Callable, Hashable

import structlog
from structlog.typing import FilteringBoundLogger, Processor

from wake_daemon.process.output import StderrQueue

log: FilteringBoundLogger = structlog.get_logger()


class LogLimiter:
    """Allows each kind of line once a minute, so that a peer cannot flood the log."""

    def __init__(self, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._quiet_until: dict[Hashable, float] = {}

    def allows(self, kind: Hashable) -> bool:
        now = self._monotonic()
        if now < self._quiet_until.get(kind, now):
            return False
        self._quiet_until[kind] = now + 60
        return True


class _Libraries(logging.Handler):
    """Libraries quote requests in their messages, so we log only the library's name."""

    def __init__(self) -> None:
        super().__init__()
        self._log_limiter = LogLimiter(time.monotonic)

    def emit(self, record: logging.LogRecord) -> None:
        kind = record.exc_info[0] if record.exc_info else None
        if self._log_limiter.allows(f"{record.name} {kind}"):
            log.warning("library.warning", library=record.name, error=kind and kind.__name__)


def configure_logs(level: str, form: str) -> None:
    if sys.stderr is None:  # the process was started with it closed
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
    stderr = StderrQueue(lambda count: log.warning("logs.dropped", count=count))
    terminal = sys.stderr.isatty()
    renderer: Processor = structlog.processors.JSONRenderer()
    if form == "console" or (form == "auto" and terminal):
        # Strings are shown by repr, so that a seat's name cannot carry an escape sequence.
        renderer = structlog.dev.ConsoleRenderer(colors=terminal, repr_native_str=True)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level.upper()),
        logger_factory=lambda *_: stderr,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)


class FaultLog:
    """A fault that is retried: logged when it starts, changes or ends, not each time."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.error: str | None = None

    def seen(self, error: Exception) -> None:
        if str(error) != self.error:
            self.error = str(error)
            log.error(f"{self._name}.unavailable", error=self.error)

    def over(self) -> None:
        if self.error is not None:
            self.error = None
            log.info(f"{self._name}.recovered")
