"""A scratch project whose @builder is a real agent, and what a test can see of its work."""

import json
import subprocess

from tests.hosts.offline import SET_UPS
from tests.support.processes import eventually

FOLLOW_UP_SECONDS = 5


class Office:
    def __init__(self, machine, graph, model):
        self.machine, self.graph, self.model = machine, graph, model
        self.folder = machine.cwd = machine.folder / "project"
        self.folder.mkdir()
        self.daemon = self.receiver = None
        graph.seat("@owner")
        machine.env |= {
            "WAKE_PACE": "prompt",
            "WAKE_PROMPT_DELAY_SECONDS": "0",
            "WAKE_FOLLOW_UP_SECONDS": str(FOLLOW_UP_SECONDS),
            "WAKE_OWNER": "@owner",
        }

    def set_up(self, host):
        """Call this first: whatever starts later inherits the host's variables."""
        SET_UPS[host](self.machine, self.model.origin)

    def connect(self, *options):
        """Connect @builder, with the daemon and the receiver running. Returns what was printed."""
        self.receiver = self.receiver or self.machine.receiver()
        self.daemon = self.daemon or self.machine.daemon()
        result = self.machine.run("connect", "@builder", "--url", self.receiver.url, *options)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def run(self, *command):
        """Run a real program in the project to its end, and return its output."""
        options = {"env": self.machine.env, "cwd": self.folder, "stdin": subprocess.DEVNULL}
        return subprocess.check_output(command, text=True, timeout=120, **options)

    def send(self, body="Please look at this.", sender="@planner", **properties):
        return self.graph.send(sender=sender, bodyText=body, **properties)

    def replies(self, message):
        return self._nodes("MESSAGE", "sentAt", inReplyTo=message)

    def replied(self, message):
        return eventually(lambda: self.replies(message))[0]

    def mail_to(self, seat):
        return self._nodes("MESSAGE", "sentAt", to=seat)

    def turns(self):
        return self._nodes("AGENT_TURN_PRESENCE", "startedAt", agentIdentity="@builder")

    def endings(self):
        """How each turn ended, with None for one that is running."""
        return [turn["terminalState"] for turn in self.turns()]

    def idle(self):
        """Wait until the newest turn has completed, and return it."""
        eventually(lambda: self.endings()[-1:] == ["completed"])
        return self.turns()[-1]

    def print_logs(self):
        for service in filter(None, (self.daemon, self.receiver)):
            print(*service.lines, sep="")

    def _nodes(self, label, order, **wanted):
        query = "SELECT data FROM Nodes WHERE data ->> 'label' = ?"
        found = [
            json.loads(data)["properties"] for (data,) in self.graph.db.execute(query, [label])
        ]
        kept = [each for each in found if wanted.items() <= each.items()]
        return sorted(kept, key=lambda each: each[order])
