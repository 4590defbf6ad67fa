"""Agents under a real `up`: what its server tells them, and that none outlives it."""

import json
import signal
import sys
from urllib.request import Request, urlopen

import pytest

from tests.support.processes import eventually
from tests.support.standin import Script

# The stop's first step never ends, as when a service is stuck, so only its deadline is left.
STUCK_AT_ITS_STOP = """
import runpy, time
from wake_daemon.agents.supervisor import Supervisor
from wake_daemon.team import up
assert up._STOP_WITHIN_SECONDS and Supervisor.stop
up._STOP_WITHIN_SECONDS, Supervisor.stop = 0.2, lambda _: time.sleep(600)
runpy.run_module("wake_daemon", run_name="__main__")
"""


def start_team(machine, scripts):
    machine.cwd = machine.folder / "project"
    machine.cwd.mkdir()
    seats = [
        f'[seats.s{number}]\nhost = "acp"\nrole = "Job {number}."\n'
        f"command = {json.dumps(script.command)}\n"
        for number, script in enumerate(scripts)
    ]
    (machine.cwd / "wake.toml").write_text("\n".join(seats))
    up = machine.spawn("up", WAKE_PROMPT_DELAY_SECONDS=0)
    up.expect("team.ready")
    machine.ok("send", "AGENT:*", "Work", "--task")
    return up


@pytest.mark.parametrize("is_stuck", [False, True])
def test_ctrl_c_ends_agents_that_work_and_agents_that_start(machine, is_stuck):
    scripts = [Script(machine.folder / f"agent{number}") for number in range(6)]
    for number, script in enumerate(scripts):
        script.write(http=True, **{"start" if number % 2 else "always": [["spawn"], ["hang"]]})
    if is_stuck:
        machine.program = [sys.executable, "-c", STUCK_AT_ITS_STOP]
    up = start_team(machine, scripts)
    eventually(lambda: all(script.events("hanging") for script in scripts))
    up.send_signal(signal.SIGINT)
    assert up.finish() == 0
    assert [pid for script in scripts for pid in script.living()] == []


def test_the_server_gives_each_seat_its_own_role(machine):
    scripts = [Script(machine.folder / f"agent{number}") for number in range(2)]
    for script in scripts:
        script.write(http=True)
    up = start_team(machine, scripts)
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    for number, script in enumerate(scripts):
        [server] = eventually(lambda script=script: script.events("session/new"))[0]["mcpServers"]
        headers = {each["name"]: each["value"] for each in server["headers"]}
        headers |= {"Content-Type": "application/json", "Accept": "application/json"}
        with urlopen(Request(server["url"], body.encode(), headers)) as reply:
            instructions = json.load(reply)["result"]["instructions"]
        assert f"Your role: Job {number}." in instructions
    assert up.stop() == 0
