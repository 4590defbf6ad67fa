"""A send with its trust check, an inbox's first page and a check, on graphs of two sizes."""

import random
import statistics
import subprocess
import time
from contextlib import closing

from tests.support.graph import GraphWriter
from tests.support.processes import PROGRAM, Machine
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.checking import check
from wake_daemon.mailbox.reading import list_messages
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.storage.graph.mail import Selection

SEATS = [f"@seat-{n}" for n in range(20)]


def median_ms(work, times):
    def once():
        started = time.perf_counter()
        work()
        return (time.perf_counter() - started) * 1000

    return statistics.median(once() for _ in range(times))


def measure(machine, edges):
    """Every edge belongs to mail between twenty seats, the hardest case for an inbox."""
    graph, dice = GraphWriter(machine.graph_path, seats=SEATS), random.Random(1)
    graph.db.executescript("PRAGMA cache_size = -500000; BEGIN")
    for n in range(edges // 2):
        graph.send(*dice.sample(SEATS, 2), age=edges - n)
    graph.db.execute("COMMIT")
    graph.db.close()
    with closing(open_graph(machine.graph_path, write=True)) as db:
        caller = Caller(db, SEATS[0])
        sending = median_ms(lambda: send(caller, Draft(SEATS[1], "Hello")), 100)
        listing = median_ms(lambda: list_messages(caller, Selection(caller.seat)), 100)
        checking = median_ms(lambda: check(caller), 50)
    command = [PROGRAM, "inbox", "--as", SEATS[0]]
    whole = median_ms(lambda: subprocess.check_output(command, env=machine.env), 5)
    print(
        f"  {edges:>9,} edges: send {sending:.2f} ms, inbox {listing:.2f} ms,"
        f" check {checking:.1f} ms, `inbox` command {whole:.0f} ms"
    )


def run(scratch):
    print("Mailbox, medians")
    for edges in (100_000, 1_000_000):
        with scratch() as folder, Machine(folder) as machine:
            measure(machine, edges)
