"""Why a route is not being sent now, and until when.

The scheduler, `status`, `why`, `doctor` and the metrics all ask `hold_of`, so they cannot disagree.
Every hold has an `until`: the time of the next attempt. It is None while nothing is queued, and for
a hold that only a write to the graph can end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, assert_never

from wake_daemon.core.answers import Failure
from wake_daemon.core.deadlines import Timers, due_at
from wake_daemon.core.pacing import DEGRADED_AFTER
from wake_daemon.core.queue import Entry, Queue
from wake_daemon.core.routes import Subscription


@dataclass(frozen=True, slots=True)
class Timer:
    """Nothing is wrong. The queue waits for its time, or is empty."""

    until: int | None


@dataclass(frozen=True, slots=True)
class Busy:
    """The receiver said that the agent cannot take a turn."""

    until: int | None
    since: int


@dataclass(frozen=True, slots=True)
class BackOff:
    """The last attempts failed."""

    until: int | None
    since: int
    last_tried: int
    failures: int
    failure: Failure


@dataclass(frozen=True, slots=True)
class Gone:
    """The receiver answered 410, so the route rests until a subscription of it is written."""

    until: ClassVar[None] = None
    since: int
    failure: Failure


@dataclass(frozen=True, slots=True)
class Paused:
    """The seat is paused, or the queue's subscriptions are inactive."""

    until: ClassVar[None] = None


@dataclass(frozen=True, slots=True)
class Invalid:
    """A subscription asks to be served, and has no usable URL or key."""

    until: ClassVar[None] = None
    subscription: Subscription


Hold = Timer | Busy | BackOff | Gone | Paused | Invalid


class RouteState(StrEnum):
    """A hold in one word, as `status`, the metrics and the history show it."""

    OK = "ok"
    BUSY = "busy"
    DEGRADED = "degraded"
    PAUSED = "paused"
    GONE = "gone"
    INVALID = "invalid"


def hold_of(queue: Queue, entries: Sequence[Entry], timers: Timers, now: int) -> Hold:
    """What holds these entries of a queue. They may be sent once `until` is not after `now`."""
    pacing = queue.pacing
    if queue.invalid:
        return Invalid(queue.invalid)
    if queue.route is None or queue.paused:
        return Paused()
    until = due_at(entries, pacing, timers, now) if entries else None
    if pacing.failure:
        last_tried = pacing.answered_at or now
        if pacing.gone:
            return Gone(last_tried, pacing.failure)
        since = pacing.failing_since or last_tried
        return BackOff(until, since, last_tried, pacing.failures, pacing.failure)
    if pacing.busy_since is not None:
        return Busy(until, pacing.busy_since)
    return Timer(until)


def state_of(hold: Hold) -> RouteState:
    match hold:
        case Timer():
            return RouteState.OK
        case Busy():
            return RouteState.BUSY
        case BackOff():
            return RouteState.DEGRADED if hold.failures >= DEGRADED_AFTER else RouteState.OK
        case Gone():
            return RouteState.GONE
        case Paused():
            return RouteState.PAUSED
        case Invalid():
            return RouteState.INVALID
        case _:
            assert_never(hold)
