"""What a route's last answers were, and how long they make it wait before its next attempt."""

from dataclasses import dataclass, replace

from wake_daemon.scheduling.inputs.answers import Answer, Failure, Outcome
from wake_daemon.times import HOUR, MINUTE, SECOND

DEGRADED_AFTER = 3  # failures in a row


@dataclass(frozen=True, slots=True)
class DeliveryState:
    """What a route remembers of its answers. It is saved with the queue."""

    last_delivery: int | None = None
    last_urgent: int | None = None  # the last delivery that held urgent mail
    answered_at: int | None = None
    wait: int = 0  # from `answered_at` to the next attempt
    failures: int = 0  # in a row
    failing_since: int | None = None
    busy_since: int | None = None
    gone: bool = False
    failure: Failure | None = None

    @property
    def not_before(self) -> int:
        return 0 if self.answered_at is None else self.answered_at + self.wait

    def without_backoff(self) -> "DeliveryState":
        """As if the receiver had never refused. Only the times for the cooldowns remain."""
        return DeliveryState(self.last_delivery, self.last_urgent)

    def shifted(self, by: int) -> "DeliveryState":
        """With every time moved, after a step of the wall clock."""

        def shift(moment: int | None) -> int | None:
            return None if moment is None else moment + by

        return replace(
            self,
            last_delivery=shift(self.last_delivery),
            last_urgent=shift(self.last_urgent),
            answered_at=shift(self.answered_at),
            failing_since=shift(self.failing_since),
            busy_since=shift(self.busy_since),
        )


def state_after_delivery(delivery: DeliveryState, now: int, *, urgent: bool) -> DeliveryState:
    return DeliveryState(now, now if urgent else delivery.last_urgent, answered_at=now)


def state_after_refusal(
    delivery: DeliveryState, answer: Answer, now: int, retry_max: int, jitter: float
) -> DeliveryState:
    """The state after a digest was not delivered. `jitter` is a random number from 0 to 1."""
    answered = replace(delivery.without_backoff(), answered_at=now)
    if answer.outcome is Outcome.BUSY:
        # The wait is a twentieth of the time that the seat has been busy, so the wake is late by
        # at most 5% of the turn's length.
        since = now if delivery.busy_since is None else delivery.busy_since
        wait = min(max(answer.retry_after, (now - since) // 20, SECOND), MINUTE)
        return replace(answered, wait=wait, busy_since=since)
    if answer.outcome is Outcome.GONE:
        return replace(answered, gone=True, failure=answer.failure)
    doublings = min(delivery.failures, 40)  # more would pass any `retry_max`
    backoff = min(SECOND << doublings, retry_max) * (1 - jitter / 5)
    return replace(
        answered,
        wait=max(round(backoff), min(answer.retry_after, HOUR)),
        failures=delivery.failures + 1,
        failing_since=now if delivery.failing_since is None else delivery.failing_since,
        failure=answer.failure,
    )
