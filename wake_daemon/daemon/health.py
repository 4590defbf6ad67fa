"""Whether the daemon's loops are turning."""

from collections.abc import Callable

from wake_daemon.daemon.report import Report

# A step takes milliseconds and a beat seconds; these allow for a scan of a very large graph.
_STALLED_AFTER_SECONDS = {"main": 30, "heartbeat": 600}


class Health:
    """Answers `/healthz` and systemd's watchdog, from when each loop last turned."""

    def __init__(self, report: Report, monotonic: Callable[[], float]) -> None:
        self._report, self._monotonic = report, monotonic
        self._expected = {"main": monotonic()}

    def expect(self, loop: str, within: float = 0) -> None:
        """A loop has turned, and should again after `within` seconds of rest."""
        self._expected[loop] = self._monotonic() + within

    @property
    def stall(self) -> str | None:
        """What a restart might mend."""
        for loop, expected in self._expected.items():
            if self._monotonic() - expected > _STALLED_AFTER_SECONDS[loop]:
                return f"the {loop} loop has stalled"
        return None

    @property
    def problem(self) -> str | None:
        if self._report.state.error:
            return "the state file cannot be written"
        return "the graph cannot be read" if self._report.graph.error else self.stall
