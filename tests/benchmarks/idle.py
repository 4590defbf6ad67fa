"""A daemon with routes and nothing to do."""

import time

from tests.benchmarks.contenders import FOLLOW_UP, ours
from tests.benchmarks.gauges import cpu_seconds, peak_mb

SECONDS = 20


def run(scratch):
    print(f"Idle for {SECONDS} s")
    for routes, follow_up in ((1000, 0), (1000, FOLLOW_UP), (10_000, 0)):
        with ours(scratch, [f"@seat-{n}" for n in range(routes)], 150, follow_up) as running:
            time.sleep(5)
            before = cpu_seconds(running.pid)
            time.sleep(SECONDS)
            share = (cpu_seconds(running.pid) - before) / SECONDS
            print(f"  {routes:,} routes, follow-up {follow_up}:", end=" ")
            print(f"{share:.3%} of a core, peak {peak_mb(running.pid):.0f} MB")
