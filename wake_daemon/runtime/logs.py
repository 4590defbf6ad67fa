"""Log set-up. No line ever holds a subject, a body, a tag, a key or a URL."""

import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import FilteringBoundLogger, Processor

log: FilteringBoundLogger = structlog.get_logger()


class _Stderr:
    """Losing a line to a full disk or a closed pipe must not stop the wakes."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")

    debug = info = warning = error = critical = write


class _Libraries(logging.Handler):
    """Libraries quote requests in their messages, so only who complained is passed on."""

    def emit(self, record: logging.LogRecord) -> None:
        kind = record.exc_info[0] if record.exc_info else None
        log.warning("library.warning", library=record.name, error=kind and kind.__name__)


def configure_logs(level: str, form: str) -> None:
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
        logger_factory=lambda *_: _Stderr(),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)


class Trouble:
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
