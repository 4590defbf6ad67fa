"""A lane for each seat: its last hours as one row of marks."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from wake_daemon.core.holds import BackOff, Gone
from wake_daemon.diagnosis.log import wakes_within, was_cut_short
from wake_daemon.diagnosis.snapshot import Snapshot
from wake_daemon.graph.activity import Stretch, turns_within
from wake_daemon.times import HOUR, MINUTE

# The shortest that holds all that happened is used, so a young team's lanes are not one mark.
_SPANS = (10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR)


class Mark(StrEnum):
    """What one cell shows. Where several fall into a cell, the later of these wins."""

    QUIET = "·"
    TURN = "━"
    WAKE = "●"
    TROUBLE = "✕"


class Lanes(NamedTuple):
    """The lanes of the seats that have any marks, over `span` milliseconds up to now."""

    span: int
    by_seat: dict[str, list[Mark]]


class _Stroke(NamedTuple):
    seat: str
    mark: Mark
    start: int
    end: int


def lanes(snapshot: Snapshot, width: int) -> Lanes:
    now = snapshot.now
    strokes = [each for each in _strokes(snapshot) if each.end >= now - _SPANS[-1]]
    age = now - min((each.start for each in strokes), default=0)
    span = next((each for each in _SPANS if each >= age), _SPANS[-1])

    def cell(at: int) -> int:
        return min(width - 1, max(0, (at - now + span) * width // span))

    by_seat: dict[str, list[Mark]] = {}
    for mark in Mark:
        for stroke in (each for each in strokes if each.mark is mark):
            lane = by_seat.setdefault(stroke.seat, [Mark.QUIET] * width)
            for place in range(cell(stroke.start), cell(stroke.end) + 1):
                lane[place] = mark
    return Lanes(span, by_seat)


def _strokes(snapshot: Snapshot) -> Iterator[_Stroke]:
    now = snapshot.now
    stretch = Stretch(now - _SPANS[-1], now)
    for turn in turns_within(snapshot.db, stretch):
        end = turn.ended_at or now
        yield _Stroke(turn.seat, Mark.TURN, turn.started_at, end)
        if was_cut_short(turn):
            yield _Stroke(turn.seat, Mark.TROUBLE, end, end)
    for wake in wakes_within(snapshot, stretch):
        yield _Stroke(wake.seat, Mark.WAKE, wake.at, wake.at)
    for alert in snapshot.alerts:
        yield _Stroke(alert.seat, Mark.TROUBLE, alert.at, alert.at)
    for view in snapshot.views:
        if isinstance(view.hold, BackOff | Gone):
            yield _Stroke(view.route.seat, Mark.TROUBLE, view.hold.since, now)
