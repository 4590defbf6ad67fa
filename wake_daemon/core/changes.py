"""What passes between the scheduler and the state file: what was saved, and what to save."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wake_daemon.core.admission import Reason
from wake_daemon.core.alerts import Alert
from wake_daemon.core.answers import Outcome
from wake_daemon.core.follow_ups import FollowUps
from wake_daemon.core.holds import RouteState
from wake_daemon.core.pacing import Pacing
from wake_daemon.core.queue import Entry
from wake_daemon.core.routes import RouteRef
from wake_daemon.core.spending import Spending
from wake_daemon.core.task_watch import WatchedTask


@dataclass(frozen=True, slots=True)
class SavedRoute:
    """The part of a served queue that outlives a restart, apart from its entries."""

    seat: str
    ref: RouteRef
    backfilled_for: str
    pacing: Pacing
    spending: Spending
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
        """The clock has shown at least this. If it shows less now, it has stepped back."""
        pacings = [route.pacing for route in self.routes]
        answers = [pacing.answered_at or pacing.last_delivery or 0 for pacing in pacings]
        return max([0, *answers, *(entry.arrived for entry in self.entries)])


@dataclass(frozen=True, slots=True)
class Memory:
    """An event that a route has had already: it is still `queued`, or was settled not long ago."""

    ref: RouteRef
    queued: bool


Memories = Mapping[tuple[str, str], Sequence[Memory]]  # by seat and source id


@dataclass(frozen=True, slots=True)
class Settlement:
    """How an entry left its queue."""

    outcome: Reason | Outcome
    at: int
    route_state: RouteState
    remember_until: int


@dataclass(slots=True)
class QueueChanges:
    """What the scheduler has changed since it was last asked. Entries are keyed by their ids."""

    added: dict[int, Entry] = field(default_factory=dict)
    updated: dict[int, Entry] = field(default_factory=dict)
    doubts: dict[int, bool] = field(default_factory=dict)  # apart, since every attempt sets them
    settled: dict[int, Settlement] = field(default_factory=dict)
    routes: dict[str, SavedRoute | None] = field(default_factory=dict)  # by key; None: deleted
    # For a route key that is no more: the key that its memories go to, and the time.
    moved_memories: dict[str, tuple[str, int]] = field(default_factory=dict)
    tasks: dict[str, WatchedTask | None] = field(default_factory=dict)  # None: no longer watched
    alerts: list[Alert] = field(default_factory=list)

    def __bool__(self) -> bool:
        entries = (self.added, self.updated, self.doubts, self.settled)
        return any((*entries, self.routes, self.moved_memories, self.tasks, self.alerts))
