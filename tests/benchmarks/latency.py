"""One event at a time with a window of 0: from the start of the write to the POST.

A shared machine's speed drifts by more than half within seconds. So the contenders all run at
once and take short turns, and the drift falls on each of them alike.
"""

import time
from contextlib import ExitStack

from tests.benchmarks.contenders import print_side_by_side
from tests.benchmarks.gauges import percentile

EVENTS, EVENTS_A_TURN = 500, 10


def milliseconds_to_post(running, seat):
    write, started = running.prepare([seat]), time.monotonic()
    write()
    time.sleep(0.02)
    return (running.arrivals.until(1) - started) * 1000


def measure(scratch, contenders, routes):
    seats = [f"@seat-{n}" for n in range(routes)]
    times = {name: [] for name in contenders}
    with ExitStack() as stack:
        started = {
            name: stack.enter_context(contender(scratch, seats, 0))
            for name, contender in contenders.items()
        }
        for first in range(0, EVENTS, EVENTS_A_TURN):
            for name, running in started.items():
                for seat in seats[first : first + EVENTS_A_TURN]:
                    times[name].append(milliseconds_to_post(running, seat))
    return {name: (percentile(own, 50), percentile(own, 99)) for name, own in times.items()}


def run(scratch, contenders):
    print("One event, window 0: write to POST")
    for routes in (1000, 10_000):
        print_side_by_side(
            f"{routes:,} routes",
            measure(scratch, contenders, routes),
            "median {:.2f} ms, p99 {:.2f} ms".format,
        )
