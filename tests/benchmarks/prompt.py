"""What a user feels: from `send` to the agent's prompt, through `up`, with no prompt delay."""

import json
import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks.gauges import percentile
from tests.support.processes import Machine, eventually
from tests.support.standin import Script
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.storage.graph.connection import open_graph

MESSAGES = 100


def measure(scratch, follow_up):
    with scratch() as folder, Machine(folder) as machine:
        script = Script(folder / "agent")
        script.write(always=[["mail", "check_inbox"]], http=True)
        seat = f"[seats.builder]\nhost = 'acp'\ncommand = {json.dumps(script.command)}\n"
        (machine.cwd / "wake.toml").write_text(f"follow-up = {follow_up}\n{seat}")
        up = machine.spawn("up", WAKE_PROMPT_DELAY_SECONDS=0)
        graph = Path(up.expect("team.ready")["folder"]) / "graph.sqlite"

        def until_prompt(write):
            count, started = len(script.events("mail")), time.monotonic()
            write()
            time.sleep(0.1)
            eventually(lambda: len(script.events("mail")) > count)
            time.sleep(0.05)  # for its turn to end
            return (script.events("session/prompt")[-1]["at"] - started) * 1000

        with closing(open_graph(graph, write=True)) as db:
            owner, draft = Caller(db, "@owner"), Draft("@builder", "Hello")
            first, *calls = (until_prompt(lambda: send(owner, draft)) for _ in range(MESSAGES + 1))
        commands = [until_prompt(lambda: machine.ok("send", "@builder", "Hi")) for _ in range(10)]
        up.stop()
    print(
        f"  follow-up = {follow_up}: median {percentile(calls, 50):.1f} ms,"
        f" p99 {percentile(calls, 99):.1f} ms; with the agent's start {first:.0f} ms;"
        f" with the command's start {percentile(commands, 50):.0f} ms"
    )


def run(scratch):
    print("From a send to the agent's prompt, through `up`")
    for follow_up in (0, 300):
        measure(scratch, follow_up)
