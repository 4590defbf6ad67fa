"""What a receiver's answer means, and how it paces the route's next attempt."""

from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from enum import StrEnum

from wake_daemon.times import HOUR, MINUTE, SECOND, epoch_ms

DEGRADED_AFTER = 3


class Outcome(StrEnum):
    DELIVERED = "delivered"
    BUSY = "busy"
    GONE = "gone"
    FAILED = "failed"  # the receiver did not act
    UNANSWERED = "unanswered"  # the receiver may have acted


class RouteState(StrEnum):
    OK = "ok"
    BUSY = "busy"
    DEGRADED = "degraded"
    PAUSED = "paused"
    GONE = "gone"
    INVALID = "invalid"

    @property
    def is_held(self) -> bool:
        """Nothing is attempted until somebody writes to the graph."""
        return self in (RouteState.PAUSED, RouteState.GONE, RouteState.INVALID)


@dataclass(frozen=True, slots=True)
class Answer:
    outcome: Outcome
    detail: str = ""  # for the operator: never a URL, and never free text from the receiver
    retry_after: int = 0


@dataclass(frozen=True, slots=True)
class Pacing:
    """All that a route's past contributes to its future. It is saved with the queue."""

    last_delivery: int | None = None
    last_urgent: int | None = None
    answered_at: int | None = None
    wait: int = 0
    failures: int = 0
    failing_since: int | None = None
    busy_since: int | None = None
    gone: bool = False
    error: str | None = None

    @property
    def not_before(self) -> int:
        return 0 if self.answered_at is None else self.answered_at + self.wait

    def state(self, *, paused: bool) -> RouteState:
        if paused:
            return RouteState.PAUSED
        if self.gone:
            return RouteState.GONE
        if self.failures >= DEGRADED_AFTER:
            return RouteState.DEGRADED
        return RouteState.OK if self.busy_since is None else RouteState.BUSY

    def forgiven(self) -> "Pacing":
        """Only the refractories remain."""
        return Pacing(self.last_delivery, self.last_urgent)

    def shifted(self, by: int) -> "Pacing":
        names = ("last_delivery", "last_urgent", "answered_at", "failing_since", "busy_since")
        times = {name: getattr(self, name) for name in names}
        return replace(self, **{name: at + by for name, at in times.items() if at is not None})


def read_answer(status: int, error: str | None, retry_after: str | None, now: int) -> Answer:
    if 200 <= status < 300:
        outcome = Outcome.DELIVERED
    elif status == 503 and error == "seat-busy":
        outcome = Outcome.BUSY
    else:
        outcome = Outcome.GONE if status == 410 else Outcome.FAILED
    return Answer(outcome, f"HTTP {status} {error or ''}".strip(), _delay(retry_after or "", now))


def after_delivery(pacing: Pacing, now: int, *, urgent: bool) -> Pacing:
    return Pacing(now, now if urgent else pacing.last_urgent, answered_at=now)


def after_refusal(pacing: Pacing, answer: Answer, now: int, retry_max: int, luck: float) -> Pacing:
    """Pace a route whose digest was not delivered. `luck`, from 0 to 1, is the jitter."""
    answered = replace(pacing.forgiven(), answered_at=now)
    if answer.outcome is Outcome.BUSY:
        since = now if pacing.busy_since is None else pacing.busy_since
        wait = min(max(answer.retry_after, (now - since) // 20, SECOND), MINUTE)
        return replace(answered, wait=wait, busy_since=since)
    if answer.outcome is Outcome.GONE:
        return replace(answered, gone=True, error=answer.detail)
    backoff = min(SECOND << min(pacing.failures, 32), retry_max) * (1 - luck / 5)
    return replace(
        answered,
        wait=max(round(backoff), min(answer.retry_after, HOUR)),
        failures=pacing.failures + 1,
        failing_since=now if pacing.failing_since is None else pacing.failing_since,
        error=answer.detail,
    )


def stays_in_doubt(outcome: Outcome, *, was_in_doubt: bool) -> bool:
    """A plain failure says nothing about an earlier attempt; `seat-busy` clears that too."""
    return outcome is Outcome.UNANSWERED or (was_in_doubt and outcome is not Outcome.BUSY)


def _delay(header: str, now: int) -> int:
    """`Retry-After` is a number of seconds or an HTTP date."""
    if not header:
        return 0
    with suppress(ValueError, OverflowError):
        return max(0, round(float(header) * SECOND))
    with suppress(ValueError, OverflowError):
        return max(0, epoch_ms(parsedate_to_datetime(header)) - now)
    return 0
