"""What the sandbox adds to an agent's start, and what its warden costs while the agent runs."""

import json
import os
import subprocess
import time
from statistics import median
from unittest.mock import patch

import psutil

from tests.support.processes import Machine
from tests.support.standin import Script
from wake_daemon.agents.config import AgentConfig, Launch
from wake_daemon.agents.sandboxing import Sandboxes

STARTS, IDLE_SECONDS = 20, 10
HELLO = json.dumps({"id": 1, "method": "initialize", "params": {}})


def start(sandboxes, config):
    """The stand-in, and the milliseconds from planning its sandbox to its first answer."""
    began = time.monotonic()
    command, variables, _ = sandboxes.confine(config, config.launch.command)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, env=variables, start_new_session=True, **pipes)
    print(HELLO, file=process.stdin, flush=True)
    assert "result" in json.loads(process.stdout.readline())
    return process, (time.monotonic() - began) * 1000


def time_to_start(sandboxes, config):
    process, taken = start(sandboxes, config)
    with process:
        return taken


def run(scratch):
    print(f"An agent's start in a git repository, medians of {STARTS}")
    with scratch() as folder, Machine(folder) as machine:
        script = Script(folder / "agent")
        subprocess.run(["git", "init", "-q"], cwd=script.folder, env=machine.env, check=True)
        config = AgentConfig("@builder", None, Launch(None, tuple(script.command), script.folder))
        bare, confined = Sandboxes(by_default=False), Sandboxes()
        with patch.dict(os.environ, machine.env, clear=True):
            first = time_to_start(confined, config)
            pairs = [
                [time_to_start(each, config) for each in (bare, confined)] for _ in range(STARTS)
            ]
            without, within = map(median, zip(*pairs, strict=True))
            print(f"  {without:.0f} ms with no sandbox, {within:.0f} ms in one")
            print(f"  {first:.0f} ms for the first, which includes the probe")
            with start(confined, config)[0] as process:
                warden = psutil.Process(process.pid)
                share, memory = warden.cpu_percent(IDLE_SECONDS), warden.memory_info().rss / 2**20
            print(f"  its warden: {share:.1f}% of a core, and {memory:.0f} MB")
