"""The test's side of the stand-in ACP agent in `acp_agent.py`."""

import json
import sys
from pathlib import Path

from wake_daemon.process.identity import identify


class Script:
    """Tells the stand-in what to do, and reads what it got and did."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "events.jsonl").touch()
        program = Path(__file__).with_name("acp_agent.py")
        self.command = [sys.executable, "-IS", str(program), str(folder)]
        self.write()

    def write(self, *turns, **rest):
        (self.folder / "script.json").write_text(json.dumps({"turns": turns, **rest}))

    def open(self, gate):
        (self.folder / gate).touch()

    def events(self, name):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        return [each for each in map(json.loads, lines) if each["event"] == name]

    def living(self):
        """The ids of its processes that still run, from all its starts."""
        pids = [each["pid"] for each in self.events("started") + self.events("spawned")]
        return [pid for pid in pids if identify(pid)]


def turns_in(db):
    """The properties of every turn in a graph, oldest first."""
    nodes = [json.loads(data) for (data,) in db.execute("SELECT data FROM Nodes")]
    turns = [each["properties"] for each in nodes if each["label"] == "AGENT_TURN_PRESENCE"]
    return sorted(turns, key=lambda turn: turn["startedAt"])
