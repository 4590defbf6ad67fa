"""One seat's agent: a process that speaks ACP, calls the real mail tools, and often goes wrong.

It starts often, so it uses only the standard library.
"""

import fcntl
import json
import os
import random
import signal
import sys
import threading
import urllib.request
from pathlib import Path

from tests.night.clock import SharedClock
from tests.night.work import Worker

# The chance that a turn goes wrong in each way.
FAULTS = {
    "killed": 0.03,
    "failed before reading": 0.03,
    "failed after reading": 0.03,
    "ignored": 0.03,
}


class ModelError(Exception):
    pass


class Agent:
    def __init__(self, folder):
        self.folder, self.seat = folder, os.environ["WAKE_AGENT_IDENTITY"]
        self.clock = SharedClock(folder)
        self.server = None
        self._dies_in = None  # so many more tool calls

    def serve(self):
        for line in sys.stdin:
            request = json.loads(line)
            method, params = request.get("method"), request.get("params", {})
            if method == "initialize":
                able = {"loadSession": True, "mcpCapabilities": {"http": True}}
                self._reply(request, result={"protocolVersion": 1, "agentCapabilities": able})
            elif method in ("session/new", "session/load"):
                self.server = params["mcpServers"][0]
                self._reply(request, result={"sessionId": self.seat})
            elif method == "session/prompt":
                # On a thread, so that a second prompt would be seen, and a turn outlives its `up`.
                threading.Thread(target=self._take_turn, args=[request]).start()

    def call(self, tool, **arguments):
        self._report(tool)
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        body["params"] = {"name": tool, "arguments": arguments}
        headers = {each["name"]: each["value"] for each in self.server["headers"]}
        headers |= {"Content-Type": "application/json"}
        headers |= {"Accept": "application/json, text/event-stream"}
        request = urllib.request.Request(self.server["url"], json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=60) as response:
            result = json.load(response)["result"]
        if result.get("isError"):
            self.note("refused", tool=tool, why=result["content"][0]["text"])
            raise ModelError
        if self._dies_in is not None:
            self._dies_in -= 1
            if not self._dies_in:
                self._die()
        return json.loads(result["content"][0]["text"])

    def note(self, event, **details):
        line = {"at": self.clock.now(), "seat": self.seat, "event": event, **details}
        with (self.folder / "journal").open("a") as journal:
            journal.write(json.dumps(line) + "\n")

    def _take_turn(self, request):
        text = request["params"]["prompt"][-1]["text"].rpartition("Wake for ")[2]
        self.note("prompt", text=text)
        with (self.folder / f"{self.seat}.turn").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.note("overlap")
            try:
                self._work(self._pick_fault())
                answer = {"result": {"stopReason": "end_turn"}}
            except (ModelError, OSError):
                answer = {"error": {"code": -32603, "message": "The model failed"}}
        self._reply(request, **answer)

    def _pick_fault(self):
        """A seat's nth turn has the same luck in each run with one seed."""
        with (self.folder / f"{self.seat}.count").open("a") as count:
            count.write(".")
            luck = random.Random(f"{os.environ['NIGHT_SEED']} {self.seat} {count.tell()}")
        if (self.folder / f"{self.seat}.down").exists():
            return "model down"
        fault = luck.choices([*FAULTS, None], [*FAULTS.values(), 1 - sum(FAULTS.values())])[0]
        self._dies_in = luck.randint(1, 4) if fault == "killed" else None
        return fault

    def _work(self, fault):
        if fault:
            self.note(fault)
        self.clock.sleep(3)
        if fault in ("model down", "failed before reading"):
            raise ModelError
        if fault == "failed after reading":
            self.call("check_inbox")
            raise ModelError
        if fault != "ignored":
            Worker(self).work()
        if fault == "killed":
            self._die()

    def _die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def _report(self, tool):
        """Real agents report each call. A long turn without any would be cancelled as silent."""
        call = {"toolCallId": os.urandom(8).hex(), "title": tool, "status": "completed"}
        params = {"sessionId": self.seat, "update": {"sessionUpdate": "tool_call", **call}}
        self._write(method="session/update", params=params)

    def _reply(self, request, **answer):
        self._write(id=request["id"], **answer)

    def _write(self, **message):
        os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


if __name__ == "__main__":
    Agent(Path(sys.argv[1])).serve()
