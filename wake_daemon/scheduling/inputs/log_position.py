"""The daemon's position in the graph's log, and where it goes on if that position is lost."""

from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from wake_daemon.scheduling.inputs.events import Event
from wake_daemon.times import MINUTE

# A writer dates a row before it commits it, and may wait for the write lock in between.
COMMIT_DELAY = MINUTE


class Cursor(NamedTuple):
    """The last row that was read, with enough of it to recognise it again."""

    log_id: int
    entity_id: str | None = None  # None when the log held no row with this id
    entity_type: str | None = None

    @property
    def has_row(self) -> bool:
        return self.entity_id is not None


@dataclass(frozen=True, slots=True)
class LogPosition:
    """A cursor, with the graph that it belongs to."""

    cursor: Cursor
    graph_id: str  # empty for a graph that we did not create
    read_to_end_at: int  # when the daemon had last read all of the log


@dataclass(frozen=True, slots=True)
class Progress:
    """A move through the log, with the grant edges that appeared and disappeared on the way."""

    position: LogPosition
    grants_added: Set[str] = frozenset()
    grants_removed: Set[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Gap:
    """The time in which nobody was reading the log, and the rows that were written in it."""

    since: int  # the earliest date of a new row that the daemon has not read
    last_row: int  # of those written while the daemon was stopped

    def delayed(self, event: Event) -> bool:
        """Whether the event may have waited in the log, and so have used up part of its hour."""
        return event.log_id <= self.last_row or self.holds(event)

    def holds(self, event: Event) -> bool:
        """Whether the event happened in the gap. Old mail on a new edge did not."""
        return event.at is not None and event.at >= self.since


class PositionLoss(StrEnum):
    """Why the daemon had no position in the log."""

    NO_CURSOR = "first start or lost state"
    COMPACTED = "the log was compacted past the cursor"
    OTHER_GRAPH = "the graph was restored or replaced"


def relocate(
    lost: Cursor | None, oldest_id: int, head: Cursor, *, same_graph: bool
) -> tuple[Cursor, PositionLoss]:
    """Where to go on reading. Only rows that are surely newer than the cursor are read."""
    if lost is None:
        return head, PositionLoss.NO_CURSOR
    if same_graph and oldest_id > lost.log_id:
        return Cursor(oldest_id - 1), PositionLoss.COMPACTED
    return head, PositionLoss.OTHER_GRAPH
