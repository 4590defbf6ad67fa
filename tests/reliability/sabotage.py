"""Ways to break each promise, which show that the simulation and the chaos run can fail.

`python -m tests.reliability.sabotage NAME ARGUMENT…` is `wake-daemon ARGUMENT…`, broken that way.
"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import AsyncMock, patch

from wake_daemon.storage.state.saved import read_queues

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
    "dead-turns": {"wake_daemon.storage.graph.facts._TURNS": ""},
    "read-marks": {"wake_daemon.scheduling.inputs.facts.Facts.is_dealt_with": lambda *_: False},
    "gaps": {"wake_daemon.scheduling.follow_ups.schedule.GAPS": (1,)},
    "turns": {"wake_daemon.scheduling.inputs.turn_state.Turn.is_running": lambda *_: False},
    "urgent-only": {"wake_daemon.scheduling.timing.holds.takes_urgent_lane": lambda *_: True},
    "budgets": {
        "wake_daemon.scheduling.queues.wake_history.WakeHistory.next_free_wake": lambda *_: 0
    },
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
