"""A stopped daemon's backlog, with one fresh message at its end: from ready to the wake."""

import json
import sqlite3
import time
import uuid
from collections import deque
from contextlib import closing
from datetime import datetime

from tests.benchmarks.contenders import FOLLOW_UP, subscribed_graph
from tests.benchmarks.gauges import peak_mb
from tests.benchmarks.sink import sink
from tests.support.processes import Machine

SEATS = [f"@seat-{n}" for n in range(1000)]
DAY_OLD = 86_400
JUST_EXPIRED = 3600  # it went stale while the daemon was stopped, so each row must be counted


def fill(graph, rows, edges, age):
    """`edges` edges, 2% of them stale mail, logged again and again as Neo's weight decay does."""
    graph.db.executescript("PRAGMA cache_size = -1000000; BEGIN")
    start, concepts = graph.head, [graph.node(f"concept-{n}", "CONCEPT") for n in range(1000)]
    for n in range(edges // 50):
        graph.send(SEATS[n % len(SEATS)], age=age)
        filler = json.dumps({"properties": {"weight": 1, "note": "x" * 150}})
        batch = [(str(uuid.uuid4()), concepts[n % 1000], concepts[k]) for k in range(48)]
        insert = "INSERT INTO Edges VALUES (?, NULL, ?, ?, 'RELATES_TO', ?)"
        graph.db.executemany(insert, [(*edge, filler) for edge in batch])
    while (missing := rows - (graph.head - start)) > 0:
        again = """
        INSERT INTO GraphLog (entity_id, entity_type)
        SELECT id, 'edges' FROM Edges ORDER BY rowid LIMIT ?
        """
        graph.db.execute(again, [missing])
    graph.db.execute("COMMIT")
    graph.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def bare_scan(path):
    """Rows are thrown away as they come, which is quicker than keeping them."""
    with closing(sqlite3.connect(path)) as db:
        started = time.monotonic()
        deque(db.execute("SELECT * FROM GraphLog"), maxlen=0)
        return time.monotonic() - started


def seconds(machine, *arguments):
    started = time.monotonic()
    machine.ok(*arguments)
    return time.monotonic() - started


def measure(scratch, rows, edges, age, follow_up=0):
    with scratch() as folder, sink(folder) as arrivals, Machine(folder) as machine:
        graph = subscribed_graph(machine, SEATS, arrivals.url, "neo-3")
        machine.env["WAKE_FOLLOW_UP_SECONDS"] = str(follow_up)
        machine.daemon().stop()
        fill(graph, rows, edges, age)
        message = graph.send(SEATS[0])
        scan = min(bare_scan(graph.path) for _ in range(3))
        daemon = machine.daemon()
        ready = datetime.fromisoformat(daemon.expect("daemon.ready")["timestamp"]).timestamp()
        taken = arrivals.until(1) + time.time() - time.monotonic() - ready
        print(
            f"  {rows:,} rows on {edges:,} edges, mail {age // 3600} h old, follow-up {follow_up}"
        )
        print(
            f"    {taken:.2f} s, bare scan {scan:.2f} s, ratio {taken / scan:.2f},"
            f" peak {peak_mb(daemon.pid):.0f} MB"
        )
        commands = {"status": ["status"], "why ID": ["why", message], "why SEAT": ["why", SEATS[0]]}
        print(
            "   ",
            ", ".join(f"{name} {seconds(machine, *each):.2f} s" for name, each in commands.items()),
        )


def run(scratch):
    print("A backlog, 1,000 routes: ready to wake")
    measure(scratch, 1_000_000, 85_000, DAY_OLD)
    measure(scratch, 1_000_000, 1_000_000, DAY_OLD)
    measure(scratch, 1_000_000, 85_000, JUST_EXPIRED)
    measure(scratch, 1_000_000, 85_000, JUST_EXPIRED, FOLLOW_UP)
    measure(scratch, 1_000_000, 1_000_000, JUST_EXPIRED)
    measure(scratch, 10_000_000, 850_000, DAY_OLD)
