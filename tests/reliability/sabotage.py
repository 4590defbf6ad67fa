"""Ways to break each promise, which show that the simulation and the chaos run can fail.

`python -m tests.reliability.sabotage NAME ARGUMENT…` is `wake-daemon ARGUMENT…`, broken that way.
"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import Mock, patch

from wake_daemon.state.saved import read_queues

SABOTAGE = {
    "freshness": {"wake_daemon.core.freshness._within_the_hour": lambda sent, now: True},
    "durability": {
        "wake_daemon.state.saved.read_queues": lambda db: replace(read_queues(db), entries=[])
    },
    "deduplication": {
        "wake_daemon.state.store.StateStore.recall": Mock(return_value={}),
        "wake_daemon.receiver.record.Record.holds_all": Mock(return_value=False),
    },
    "follow-ups": {"wake_daemon.core.aftermath.is_followed_once_announced": lambda *_: False},
    "expired-mail": {"wake_daemon.core.concerns.after_expiry": lambda queue, *_: queue.follow_ups},
    "dead-turns": {"wake_daemon.graph.facts._DEAD_TURNS": ""},
    "read-marks": {"wake_daemon.core.concerns.is_dealt_with": lambda *_: False},
    "gaps": {"wake_daemon.core.follow_ups.GAPS": (1,)},
    "turns": {"wake_daemon.core.turns.Turn.is_running": lambda *_: False},
    "urgent-only": {"wake_daemon.core.holds.takes_urgent_lane": lambda *_: True},
    "budgets": {"wake_daemon.core.spending.Spending.next_free_wake": lambda *_: 0},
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
