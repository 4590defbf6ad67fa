"""Telling a task's move from any other rewrite of its message, where the writer logs no moves.

Neo 13.1.0 only rewrites the message, as it does to archive it or mark it read. It may also write to
a graph of ours, beside writers that do log their moves.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeGuard

from wake_daemon.fields import compact
from wake_daemon.scheduling.inputs.events import Event, MailEvent, TaskEvent
from wake_daemon.scheduling.inputs.log_position import COMMIT_DELAY
from wake_daemon.storage.graph.log import PAGE_SPAN
from wake_daemon.storage.graph.reader import GraphReader
from wake_daemon.times import parse_time

_TASKS_KEPT = 10_000

_LOGGED = """
SELECT entity_id, json_extract(event_payload, '$.lastModifiedAt') FROM GraphLog
WHERE log_id > :after AND entity_type = 'task_state_changed' AND json_valid(event_payload)
    AND entity_id IN (SELECT value FROM json_each(:tasks))
"""


class _Move(NamedTuple):
    at: int
    state: str | None
    previous_state: str | None = None
    is_logged: bool = False


class InferredMoves:
    """Filters the task moves that are inferred from rewritten messages, keeping the real ones."""

    def __init__(self, graph: GraphReader) -> None:
        self._graph = graph
        # Each task's last move. If one is forgotten, at worst the seat that moved it is woken too.
        self._last: dict[str, _Move] = {}
        self.skipped_until = 0  # when the cursor was put at the head, past every earlier move

    def sift(self, events: Sequence[Event], gap_since: int, now: int) -> list[Event]:
        """Drop the inferred moves that are old, that are also logged, or that the seat made."""
        if now < self.skipped_until:
            self.skipped_until = 0  # the clock has stepped back
        # An older move was in the part of the log that has been read or skipped, unless its
        # message has only now appeared.
        since = max(self.skipped_until, gap_since)
        sent = {each.source_id for each in events if isinstance(each, MailEvent)}

        def is_past(event: Event) -> bool:
            return _is_inferred(event) and event.at < since and event.task_id not in sent

        recent = [each for each in events if not is_past(each)]
        if not self._graph.typed_log:
            return recent
        for event in recent:
            self._remember(event, now)
        inferred = [each for each in recent if _is_inferred(each)]
        logged = self._logged(inferred)
        news = (self._as_news(each, logged) if _is_inferred(each) else each for each in recent)
        return list(filter(None, news))

    def _remember(self, event: Event, now: int) -> None:
        if isinstance(event, TaskEvent) and not _is_inferred(event):
            self._note(event.task_id, _Move(event.at, event.new_state, is_logged=True))
        elif isinstance(event, MailEvent) and event.is_task and event.source_id not in self._last:
            # A task that is found late may have been moved several times by now.
            is_new = now - (event.at or 0) < COMMIT_DELAY
            self._note(event.source_id, _Move(0, "Submitted" if is_new else None))

    def _note(self, task_id: str, move: _Move) -> None:
        self._last.pop(task_id, None)
        self._last[task_id] = move
        if len(self._last) > _TASKS_KEPT:
            del self._last[next(iter(self._last))]

    def _logged(self, moves: Sequence[TaskEvent]) -> set[tuple[str, int | None]]:
        """Which of these moves also have a log row of their own, perhaps outside this page."""
        logged: set[tuple[str, int | None]] = set()
        unknown = []
        for move in moves:
            last = self._last.get(move.task_id)
            if last and last.is_logged and last.at == move.at:
                logged.add((move.task_id, move.at))
            else:
                unknown.append(move)
        if unknown:
            tasks = compact([move.task_id for move in unknown])
            asked = {"after": unknown[0].log_id - PAGE_SPAN, "tasks": tasks}
            logged |= {(task, parse_time(at)) for task, at in self._graph.rows(_LOGGED, asked)}
        return logged

    def _as_news(self, event: TaskEvent, logged: set[tuple[str, int | None]]) -> Event | None:
        if (event.task_id, event.at) in logged:
            return None
        move = self._last.get(event.task_id)
        if move is None or move.at != event.at:
            move = _Move(event.at, event.new_state, move.state if move else None)
            self._note(event.task_id, move)
        if event.seat == _mover(event, move.previous_state):
            return None
        return replace(event, change=event.change | {"previousState": move.previous_state})


def _is_inferred(event: Event) -> TypeGuard[TaskEvent]:
    return isinstance(event, TaskEvent) and event.source_id.startswith(f"{event.task_id}:")


def _mover(event: TaskEvent, previous_state: str | None) -> str | None:
    """The only party that may make this move, if there is just one."""
    match previous_state, event.new_state:
        case (_, "Canceled") | ("InputRequired", "Working"):
            return event.originator
        case (_, "InputRequired" | "Completed" | "Failed") | ("Submitted", "Working"):
            return event.assignee
    return None
