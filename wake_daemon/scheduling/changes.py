"""What passes between the scheduler and the state file: what was saved, and what to save."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wake_daemon.scheduling.follow_ups.alerts import Alert
from wake_daemon.scheduling.follow_ups.schedule import FollowUps
from wake_daemon.scheduling.follow_ups.task_watch import WatchedTask
from wake_daemon.scheduling.inputs.answers import Outcome
from wake_daemon.scheduling.inputs.routes import RouteRef
from wake_daemon.scheduling.queues.admission import DropReason
from wake_daemon.scheduling.queues.delivery_state import DeliveryState
from wake_daemon.scheduling.queues.queue import Entry
from wake_daemon.scheduling.queues.wake_history import WakeHistory
from wake_daemon.scheduling.timing.holds import RouteState


@dataclass(frozen=True, slots=True)
class SavedRoute:
    """The part of a queue that outlives a restart, apart from its entries."""

    seat: str
    ref: RouteRef
    backfilled_for: str
    delivery: DeliveryState
    wake_history: WakeHistory
    follow_ups: FollowUps


@dataclass(frozen=True, slots=True)
class SavedQueues:
    """The queues as the last daemon left them."""

    routes: Sequence[SavedRoute] = ()
    entries: Sequence[Entry] = ()
    last_entry_id: int = 0
    tasks: Sequence[WatchedTask] = ()
    alerts: Sequence[Alert] = ()

    @property
    def latest_time(self) -> int:
        """The latest saved time. If the clock now shows an earlier one, it has stepped back."""
        deliveries = [route.delivery for route in self.routes]
        answers = [delivery.answered_at or delivery.last_delivery or 0 for delivery in deliveries]
        return max([0, *answers, *(entry.arrived for entry in self.entries)])


@dataclass(frozen=True, slots=True)
class DedupRecord:
    """An event that a route has had already: it is still `queued`, or was settled not long ago."""

    ref: RouteRef
    queued: bool


DedupRecords = Mapping[tuple[str, str], Sequence[DedupRecord]]  # by seat and source id


@dataclass(frozen=True, slots=True)
class Settlement:
    """How an entry left its queue."""

    outcome: DropReason | Outcome
    at: int
    route_state: RouteState
    remember_until: int


@dataclass(slots=True)
class QueueChanges:
    """What the scheduler has changed since it was last asked. Entries are keyed by their ids."""

    added: dict[int, Entry] = field(default_factory=dict)
    updated: dict[int, Entry] = field(default_factory=dict)
    doubts: dict[int, bool] = field(default_factory=dict)  # new values of `in_doubt`
    settled: dict[int, Settlement] = field(default_factory=dict)
    routes: dict[str, SavedRoute | None] = field(default_factory=dict)  # by key; None: deleted
    # For a route key that is gone: the key that its dedup records go to, and the time.
    moved_dedup_records: dict[str, tuple[str, int]] = field(default_factory=dict)
    tasks: dict[str, WatchedTask | None] = field(default_factory=dict)  # None: no longer watched
    alerts: list[Alert] = field(default_factory=list)

    def __bool__(self) -> bool:
        entries = (self.added, self.updated, self.doubts, self.settled)
        return any((*entries, self.routes, self.moved_dedup_records, self.tasks, self.alerts))
