"""What the scheduler tells the operator. The daemon turns each into a log line or a metric."""

from dataclasses import dataclass

from wake_daemon.scheduling.follow_ups.alerts import Alert
from wake_daemon.scheduling.inputs.answers import Answer
from wake_daemon.scheduling.inputs.events import Event
from wake_daemon.scheduling.inputs.routes import Route, Subscription
from wake_daemon.scheduling.queues.admission import DropReason
from wake_daemon.scheduling.queues.delivery_state import DeliveryState
from wake_daemon.scheduling.queues.wakes import Wake


@dataclass(frozen=True, slots=True)
class Queued:
    """An event was put on a queue."""

    event: Event


@dataclass(frozen=True, slots=True)
class Suppressed:
    """An event will wake nobody."""

    event: Event
    reason: DropReason
    was_queued: bool


@dataclass(frozen=True, slots=True)
class Answered:
    """An attempt has ended, and changed its route's delivery state from `before` to `after`."""

    route: Route
    wake: Wake
    answer: Answer
    before: DeliveryState
    after: DeliveryState


@dataclass(frozen=True, slots=True)
class SubscriptionInvalid:
    """A subscription was written that cannot be served."""

    subscription: Subscription


@dataclass(frozen=True, slots=True)
class LeaderChanged:
    """A route's digests now go out under another subscription's id."""

    route: Route
    previous_id: str


@dataclass(frozen=True, slots=True)
class PauseChanged:
    """A seat was paused or resumed."""

    seat: str
    paused: bool


Notice = Queued | Suppressed | Answered | SubscriptionInvalid | LeaderChanged | PauseChanged | Alert
