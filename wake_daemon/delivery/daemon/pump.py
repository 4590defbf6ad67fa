"""Following the graph's log, one bounded page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wake_daemon.process.clock import Clock
from wake_daemon.scheduling.inputs.events import GrantEvent
from wake_daemon.scheduling.inputs.log_position import (
    COMMIT_DELAY,
    Cursor,
    Gap,
    LogPosition,
    PositionLoss,
    Progress,
    relocate,
)
from wake_daemon.storage.graph import lookups
from wake_daemon.storage.graph.backlog_filter import BacklogFilter
from wake_daemon.storage.graph.contents import LogContents, sort_rows
from wake_daemon.storage.graph.log import LogPage, LogRow, holds, log_bounds, read_page
from wake_daemon.storage.graph.moves import InferredMoves
from wake_daemon.storage.graph.reader import GraphReader


@dataclass(frozen=True, slots=True)
class Reading:
    """What one read of the graph gave, and where the pump stands once that has been taken in."""

    contents: LogContents
    cursor: Cursor
    head: int
    read_at: int
    grants: frozenset[str]
    loss: PositionLoss | None = None  # why the cursor was placed anew, if it was
    rows: Sequence[LogRow] = ()


class Pump:
    """Reads the log. It moves on only in `advance`, so a step that fails reads the same again."""

    def __init__(
        self, graph: GraphReader, position: LogPosition | None, grants: frozenset[str], clock: Clock
    ) -> None:
        self._graph, self._clock = graph, clock
        self.position = position
        self.head = 0
        self.is_positioned = False  # the cursor has been checked against the graph
        self._head_at_start = 0
        self._last_sleep = (0, 0)  # from when to when the log last went unread for long
        self._grants = grants  # a grant wakes only at first sight, so those seen are listed
        self._backlog_filter = BacklogFilter(graph)
        self._moves = InferredMoves(graph)

    @property
    def lag(self) -> int:
        return max(0, self.head - self.position.cursor.log_id) if self.position else 0

    @property
    def gap(self) -> Gap:
        return Gap(self._caught_up_at(self._clock()) - COMMIT_DELAY, self._head_at_start)

    def whole_progress(self) -> list[Progress]:
        """All that an empty state file must be told."""
        return [Progress(self.position, self._grants)] if self.position else []

    def read(self) -> Reading | None:
        """The next page, or the roster if the cursor must be checked. None if nothing is new."""
        self._graph.refresh(busy=self.lag > 0)
        position = self.position
        if not (self.is_positioned and position and position.graph_id == self._graph.identity):
            return self._find_position()
        read_at = self._clock()
        caught_up_at = self._caught_up_at(read_at)
        if not self._backlog_filter.step(
            position.cursor.log_id, self.head, self._grants, caught_up_at
        ):
            return None
        page = read_page(self._graph, position.cursor, self._grants)
        if page is None:
            self._graph.close()
            self._graph.refresh()
            return self._find_position()
        self.head = page.head
        if page.rows:
            return self._reading_of(page, read_at)
        self._note_sleep(position.read_to_end_at, read_at)
        self.position = replace(position, read_to_end_at=read_at)  # not worth a commit of its own
        return None

    def advance(self, reading: Reading) -> Progress:
        """Move past a reading that has been taken in, and return that move for the state file."""
        at_end = reading.cursor.log_id >= reading.head
        before = self.position.read_to_end_at if self.position else 0
        if at_end and not reading.loss:
            self._note_sleep(before, reading.read_at)
        self.position = LogPosition(
            reading.cursor, self._graph.identity, reading.read_at if at_end else before
        )
        self.head = reading.head
        self._backlog_filter.drop(reading.rows)
        if reading.contents.roster.complete:
            self.is_positioned, self._head_at_start = True, reading.head
            self._backlog_filter = BacklogFilter(self._graph)
        if reading.grants is self._grants:
            return Progress(self.position)
        known, self._grants = self._grants, reading.grants
        return Progress(self.position, reading.grants - known, known - reading.grants)

    def _caught_up_at(self, now: int) -> int:
        """When the log was last read to its end, leaving aside the reads just after a sleep.

        A writer may have slept with us between its date and its commit. We can be the first to
        wake and find nothing new, so a read counts only once that writer has had time to finish.
        """
        last_read = min(self.position.read_to_end_at, now) if self.position else now
        slept_at, woke_at = self._last_sleep
        return slept_at if woke_at <= last_read < woke_at + COMMIT_DELAY else last_read

    def _note_sleep(self, last_read: int, read_at: int) -> None:
        if read_at - last_read > COMMIT_DELAY:
            self._last_sleep = (last_read, read_at)

    def _reading_of(self, page: LogPage, read_at: int) -> Reading:
        contents, grants = sort_rows(page.rows, self._clock()), self._grants
        contents.events = [
            event
            for event in self._moves.sift(contents.events, self.gap.since, read_at)
            if not (isinstance(event, GrantEvent) and event.source_id in grants)
        ]
        new = {event.source_id for event in contents.events if isinstance(event, GrantEvent)}
        if new or contents.deleted_edges:
            grants = (grants | new) - contents.deleted_edges
        return Reading(contents, page.end, page.head, read_at, grants, rows=page.rows)

    def _find_position(self) -> Reading:
        """Read the whole roster, and place the cursor anew if the log does not go on from it."""
        graph, position, read_at = self._graph, self.position, self._clock()
        with graph.snapshot():
            oldest_id, head = log_bounds(graph)
            contents = lookups.read_roster(graph)
            same_graph = position is not None and position.graph_id == graph.identity
            if position and same_graph and holds(graph, position.cursor):
                contents.roster.written = False
                return Reading(contents, position.cursor, head.log_id, read_at, self._grants)
            lost = position.cursor if position else None
            cursor, loss = relocate(lost, oldest_id, head, same_graph=same_graph)
            if loss is not PositionLoss.COMPACTED:
                self._moves.skipped_until = read_at
            grants = lookups.read_grants(graph)
            return Reading(contents, cursor, head.log_id, read_at, grants, loss)
