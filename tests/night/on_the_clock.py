"""`python -m tests.night.on_the_clock FOLDER ARGUMENT…` is `wake-daemon ARGUMENT…` on that clock.

Only the wall clock and the daemon's rest between steps are sped up. Deadlines on IO stay real.
"""

import sys
import time

from tests.night.clock import SharedClock
from wake_daemon.cli import main
from wake_daemon.delivery.daemon.commit_watch import CommitWatch

if __name__ == "__main__":
    clock, wait = SharedClock(sys.argv.pop(1)), CommitWatch.wait
    time.time_ns = lambda: int(clock.now() * 1e9)
    CommitWatch.wait = lambda self, at_most: wait(
        self, at_most and max(at_most / clock.speed, 0.005)
    )
    main()
