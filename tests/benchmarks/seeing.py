"""`status`, `log` and `tasks` as whole commands, on a mailbox of 100,000 messages."""

import random
import subprocess

from tests.benchmarks.mailbox import SEATS, median_ms
from tests.support.graph import GraphWriter
from tests.support.processes import PROGRAM, Machine
from wake_daemon.times import format_time

MESSAGES = 100_000
COMMANDS = (["status"], ["log"], ["log", "--since", "30d"], ["tasks"], ["tasks", "--all"])


def fill(path, shape):
    """A message every ten seconds. A tenth are tasks, and all but the newest are dealt with."""
    path.parent.mkdir(parents=True, exist_ok=True)
    graph, dice = GraphWriter(path, shape, seats=SEATS), random.Random(1)
    graph.db.executescript("PRAGMA cache_size = -500000; BEGIN")
    for left in range(MESSAGES, 0, -1):
        done = format_time(graph.clock() - left * 10_000 + 5000) if left > 200 else None
        task = {"state": "Completed" if done else "Submitted"} if left % 10 == 0 else ...
        fields = {"readAt": done, "task": task, "lastModifiedAt": ... if task is ... else done}
        graph.send(*dice.sample(SEATS, 2), age=left * 10, **fields)
    graph.db.execute("COMMIT")
    graph.db.close()


def measure(machine, shape):
    fill(machine.graph_path, shape)
    for arguments in COMMANDS:
        command = [PROGRAM, *arguments, "--json"]
        took = median_ms(lambda c=command: subprocess.check_output(c, env=machine.env), 3)
        print(f"  {shape:6} {' '.join(arguments):16} {took:5.0f} ms", flush=True)


def run(scratch):
    print(f"Seeing the team among {MESSAGES:,} messages, medians")
    for shape in ("ours", "neo-5"):
        with scratch() as folder, Machine(folder) as machine:
            measure(machine, shape)
