"""Whole commands on a small graph, against a Python that does nothing."""

import statistics
import subprocess
import sys
import time

from tests.support.graph import GraphWriter
from tests.support.processes import PROGRAM, Machine

ROUNDS = 20
AFTER_A_TOOL = b'{"hook_event_name": "PostToolUse", "session_id": "1"}'
COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "--version": [PROGRAM, "--version"],
    "hook": [PROGRAM, "hook", "@builder"],
    # These two use another seat, so that the hook has no news.
    "send": [PROGRAM, "send", "@me", "Hello", "--as", "@planner"],
    "inbox": [PROGRAM, "inbox", "--as", "@planner"],
}


def run(scratch):
    print("Start-up, medians")
    times = {name: [] for name in COMMANDS}
    with scratch() as folder, Machine(folder) as machine:
        GraphWriter(machine.graph_path).db.close()
        for _ in range(ROUNDS):  # the commands take turns, so that a change of load hits them alike
            for name, command in COMMANDS.items():
                started = time.perf_counter()
                subprocess.check_output(command, env=machine.env, input=AFTER_A_TOOL)
                times[name].append((time.perf_counter() - started) * 1000)
    bare = statistics.median(times["python -c pass"])
    for name, each in times.items():
        median = statistics.median(each)
        print(f"  {name:15} {median:5.0f} ms, {median / bare:.1f} times a bare Python")
