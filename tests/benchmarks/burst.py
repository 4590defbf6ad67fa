"""Ten events for each seat with a window of 1 s: from the first write to the last POST."""

import time

from tests.benchmarks.contenders import CONTENDERS, print_side_by_side
from tests.benchmarks.gauges import peak_mb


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


def run(scratch):
    print("A burst, window 1 s: first write to last POST")
    for routes, batch in ((1000, 1), (10_000, 1), (1000, 100), (10_000, 100)):
        label = f"{routes * 10:,} events over {routes:,} seats, {batch} to a write"
        print_side_by_side(
            label,
            {name: measure(scratch, routes, batch, each) for name, each in CONTENDERS.items()},
            "{:.2f} s (writing {:.2f} s, beyond the window {:.2f} s), peak {:.0f} MB".format,
        )
