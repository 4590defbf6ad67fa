"""Ways to break each promise, which show that the simulation and the chaos run can fail.

`python -m tests.reliability.sabotage NAME ARGUMENT…` is `wake-daemon ARGUMENT…`, broken that way.
"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import AsyncMock, patch

from wake_daemon.mailbox.turn_writer import TurnReport
from wake_daemon.scheduling.inputs.turn_state import Ending, unfinished_turns
from wake_daemon.storage.state.saved import read_queues

_NO_TASKS = "SELECT message_id, sent_at, seq FROM Mail WHERE 0"
_write_report = TurnReport.write


def _unfinished_since_any_completion(turns, now):
    completed = [place for place, turn in enumerate(turns) if turn.ending is Ending.COMPLETED]
    return unfinished_turns(turns[max(completed, default=-1) + 1 :], now)


SABOTAGE = {
    "freshness": {
        "wake_daemon.scheduling.inputs.freshness._within_the_hour": lambda sent, now: True
    },
    "durability": {
        "wake_daemon.storage.state.saved.read_queues": lambda db: replace(
            read_queues(db), entries=[]
        )
    },
    "deduplication": {
        "wake_daemon.storage.state.store.StateStore.find_dedup_records": AsyncMock(return_value={}),
        "wake_daemon.storage.record.Record.holds_all": AsyncMock(return_value=False),
    },
    "follow-ups": {"wake_daemon.scheduling.follow_ups.schedule._is_direct_mail": lambda *_: False},
    "expired-mail": {
        "wake_daemon.scheduling.follow_ups.schedule.FollowUps.after_expiry": lambda same, *_: same
    },
    "dead-turns": {"wake_daemon.scheduling.follow_ups.schedule.unfinished_turns": lambda *_: []},
    "read-marks": {"wake_daemon.scheduling.inputs.facts.Facts.is_dealt_with": lambda *_: False},
    "gaps": {"wake_daemon.scheduling.follow_ups.schedule.GAPS": (1,)},
    "turns": {"wake_daemon.scheduling.inputs.turn_state.Turn.is_running": lambda *_: False},
    "urgent-only": {"wake_daemon.scheduling.timing.holds.takes_urgent_lane": lambda *_: True},
    "budgets": {
        "wake_daemon.scheduling.queues.wake_history.WakeHistory.next_free_wake": lambda *_: 0
    },
    "giving-again": {"wake_daemon.mailbox.checking.cut_turns": lambda *_: []},
    "completions": {
        "wake_daemon.mailbox.turn_writer.TurnReport.write": lambda report, clock: _write_report(
            replace(report, ending=Ending.ABORTED), clock
        )
    },
    "true-times": {
        "wake_daemon.mailbox.turn_writer.TurnReport.write": lambda report, clock: _write_report(
            replace(report, at=clock()), clock
        )
    },
    "checked-completions": {
        "wake_daemon.scheduling.follow_ups.schedule.unfinished_turns": (
            _unfinished_since_any_completion
        )
    },
    "offered-tasks": {"wake_daemon.storage.graph.inbox._OFFERED": _NO_TASKS},
    "task-search": {"wake_daemon.storage.graph.open_tasks.OpenTaskSearch.start": lambda _: None},
}


def without(promise):
    patches = ExitStack()
    for target, replacement in SABOTAGE[promise].items():
        patches.enter_context(patch(target, replacement))
    return patches


if __name__ == "__main__":
    from wake_daemon.cli import main

    with without(sys.argv.pop(1)):
        main()
