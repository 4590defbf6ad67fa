"""Following the graph's log, one bounded page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wake_daemon.core.cursor import COMMIT_DELAY, Cursor, Gap, Loss, Place, Progress, relocate
from wake_daemon.core.events import GrantEvent
from wake_daemon.graph import lookups
from wake_daemon.graph.contents import Contents, sort_rows
from wake_daemon.graph.log import LogRow, Page, holds, log_bounds, read_page
from wake_daemon.graph.moves import InferredMoves
from wake_daemon.graph.reader import GraphReader
from wake_daemon.graph.sieve import Sieve
from wake_daemon.runtime.clock import Clock


@dataclass(frozen=True, slots=True)
class Reading:
    """What one read of the graph gave, and where the pump stands once that has been taken in."""

    contents: Contents
    cursor: Cursor
    head: int
    read_at: int
    grants: frozenset[str]
    loss: Loss | None = None  # why the cursor was placed anew, if it was
    rows: Sequence[LogRow] = ()


class Pump:
    """Reads the log. It moves on only in `advance`, so a step that fails reads the same again."""

    def __init__(
        self, graph: GraphReader, place: Place | None, grants: frozenset[str], clock: Clock
    ) -> None:
        self._graph, self._clock = graph, clock
        self.place = place
        self.head = 0
        self.is_placed = False  # the cursor has been checked against the graph
        self._head_at_start = 0
        self._last_sleep = (0, 0)  # from when to when the log last went unread for long
        self._grants = grants  # a grant wakes only at first sight, so those seen are listed
        self._sieve = Sieve(graph)
        self._moves = InferredMoves(graph)

    @property
    def lag(self) -> int:
        return max(0, self.head - self.place.cursor.log_id) if self.place else 0

    @property
    def gap(self) -> Gap:
        return Gap(self._caught_up_at(self._clock()) - COMMIT_DELAY, self._head_at_start)

    def whole_progress(self) -> list[Progress]:
        """All that an empty state file must be told."""
        return [Progress(self.place, self._grants)] if self.place else []

    def read(self) -> Reading | None:
        """The next page, or the roster if the cursor must be checked. None if nothing is new."""
        self._graph.refresh(busy=self.lag > 0)
        place = self.place
        if not (self.is_placed and place and place.graph_id == self._graph.identity):
            return self._find_place()
        read_at = self._clock()
        caught_up_at = self._caught_up_at(read_at)
        if not self._sieve.step(place.cursor.log_id, self.head, self._grants, caught_up_at):
            return None
        page = read_page(self._graph, place.cursor, self._grants)
        if page is None:
            self._graph.close()
            self._graph.refresh()
            return self._find_place()
        self.head = page.head
        if page.rows:
            return self._reading_of(page, read_at)
        self._note_sleep(place.read_to_end_at, read_at)
        self.place = replace(place, read_to_end_at=read_at)  # not worth a commit of its own
        return None

    def advance(self, reading: Reading) -> Progress:
        """Move past a reading that has been taken in, and return that move for the state file."""
        at_end = reading.cursor.log_id >= reading.head
        before = self.place.read_to_end_at if self.place else 0
        if at_end and not reading.loss:
            self._note_sleep(before, reading.read_at)
        self.place = Place(
            reading.cursor, self._graph.identity, reading.read_at if at_end else before
        )
        self.head = reading.head
        self._sieve.strike(reading.rows)
        if reading.contents.roster.complete:
            self.is_placed, self._head_at_start = True, reading.head
            self._sieve = Sieve(self._graph)
        if reading.grants is self._grants:
            return Progress(self.place)
        known, self._grants = self._grants, reading.grants
        return Progress(self.place, reading.grants - known, known - reading.grants)

    def _caught_up_at(self, now: int) -> int:
        """When the log was last read to its end, leaving aside the reads just after a sleep.

        A writer may have slept with us between its date and its commit. We can be the first to
        wake and find nothing new, so a read counts only once that writer has had time to finish.
        """
        last_read = min(self.place.read_to_end_at, now) if self.place else now
        slept_at, woke_at = self._last_sleep
        return slept_at if woke_at <= last_read < woke_at + COMMIT_DELAY else last_read

    def _note_sleep(self, last_read: int, read_at: int) -> None:
        if read_at - last_read > COMMIT_DELAY:
            self._last_sleep = (last_read, read_at)

    def _reading_of(self, page: Page, read_at: int) -> Reading:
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

    def _find_place(self) -> Reading:
        """Read the whole roster, and place the cursor anew if the log does not go on from it."""
        graph, place, read_at = self._graph, self.place, self._clock()
        with graph.snapshot():
            oldest_id, head = log_bounds(graph)
            contents = lookups.read_roster(graph)
            same_graph = place is not None and place.graph_id == graph.identity
            if place and same_graph and holds(graph, place.cursor):
                contents.roster.written = False
                return Reading(contents, place.cursor, head.log_id, read_at, self._grants)
            lost = place.cursor if place else None
            cursor, loss = relocate(lost, oldest_id, head, same_graph=same_graph)
            if loss is not Loss.COMPACTED:
                self._moves.skipped_until = read_at
            grants = lookups.read_grants(graph)
            return Reading(contents, cursor, head.log_id, read_at, grants, loss)
