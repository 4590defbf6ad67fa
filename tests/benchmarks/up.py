"""`up` with five idle seats: before any wake, and after each agent has read its mail."""

import json
import time

from tests.benchmarks.gauges import cpu_seconds, peak_mb
from tests.support.processes import Machine, eventually
from tests.support.standin import Script

SEATS = 5
SECONDS = 20


def run(scratch):
    print(f"`up` with {SEATS} seats, idle for {SECONDS} s")
    with scratch() as folder, Machine(folder) as machine:
        scripts = {f"seat-{n}": Script(folder / f"seat-{n}") for n in range(SEATS)}
        with (machine.cwd / "wake.toml").open("w") as file:
            for name, script in scripts.items():
                script.write(always=[["mail", "check_inbox"]], http=True)
                print(f"[seats.{name}]\nhost = 'acp'", file=file)
                print(f"command = {json.dumps(script.command)}", file=file)
        up = machine.spawn("up")
        up.expect("team.ready")
        _measure("no agent started", up.pid)
        for name in scripts:
            machine.ok("send", f"@{name}", "Hello", "--task")
        eventually(lambda: all(script.events("mail") for script in scripts.values()))
        _measure("all agents running", up.pid)
        up.stop()


def _measure(what, pid):
    time.sleep(5)
    before = cpu_seconds(pid)
    time.sleep(SECONDS)
    share = (cpu_seconds(pid) - before) / SECONDS
    print(f"  {what}: {share:.3%} of a core, peak {peak_mb(pid):.0f} MB")
