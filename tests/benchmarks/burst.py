"""Ten events for each seat with a window of 1 s: from the first write to the last POST."""

import statistics
import time

from tests.benchmarks.contenders import print_side_by_side
from tests.benchmarks.gauges import peak_mb

# Routes, events to a write, and rounds. A short burst is repeated, since one slow moment skews it.
CASES = ((1000, 1, 3), (10_000, 1, 1), (1000, 100, 5), (10_000, 100, 1))


def measure(scratch, routes, batch, contender):
    seats = [f"@seat-{n}" for n in range(routes)]
    events = seats * 10
    with contender(scratch, seats, 1) as running:
        writes = [running.prepare(events[at : at + batch]) for at in range(0, len(events), batch)]
        started = time.monotonic()
        for write in writes:
            write()
        written = time.monotonic() - started
        taken = running.arrivals.until(len(events)) - started
        return taken, written, taken - written - 1, peak_mb(running.pid)


def medians(scratch, contenders, routes, batch, rounds):
    """A burst uses the whole machine, so the contenders take turns of one burst each."""
    runs = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            runs[name].append(measure(scratch, routes, batch, contender))
    return {
        name: [statistics.median(figure) for figure in zip(*own, strict=True)]
        for name, own in runs.items()
    }


def run(scratch, contenders):
    print("A burst, window 1 s: first write to last POST")
    for routes, batch, rounds in CASES:
        print_side_by_side(
            f"{routes * 10:,} events over {routes:,} seats, {batch} to a write",
            medians(scratch, contenders, routes, batch, rounds),
            "{:.2f} s (writing {:.2f} s, beyond the window {:.2f} s), peak {:.0f} MB".format,
        )
