"""`wake-daemon demo`: the real daemon and a verifying receiver, in a scratch folder."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from rich.console import Console

from wake_daemon.core.fields import Json, counted
from wake_daemon.errors import InvalidWake, WakeDaemonError
from wake_daemon.graph.connection import Graph, create_graph, open_graph
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.seats import add_seat
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.mailbox.subscriptions import subscribe
from wake_daemon.mailbox.trust import grant
from wake_daemon.runtime.clock import wall_clock
from wake_daemon.times import DAY, HOUR
from wake_daemon.wire.digest import Digest
from wake_daemon.wire.verify import verify_wake

_WINDOW_SECONDS = 1.5
_PATIENCE_SECONDS = 10


def run_demo() -> None:
    wakes: queue.Queue[Digest] = queue.Queue()
    keys: list[str] = []
    with tempfile.TemporaryDirectory(prefix="wake-demo-") as folder, _receiver(keys, wakes) as url:
        path = Path(folder) / "graph.sqlite"
        create_graph(path, wall_clock())
        with closing(open_graph(path, write=True)) as graph, _daemon(folder) as logs:
            keys.append(_set_up_team(graph, url))
            try:
                _Story(graph, wakes, logs).tell()
            except queue.Empty:
                raise WakeDaemonError("the demo's daemon did not respond in time") from None


def _set_up_team(graph: Graph, url: str) -> str:
    """Two seats, of which @builder takes mail from @planner. Returns its signing key."""
    add_seat(graph, "@planner", "claude")
    add_seat(graph, "@builder", "gpt")
    builder = Caller(graph, "@builder")
    grant(builder, "@planner", "CAN_REPLY_TO")
    return str(subscribe(builder, "SENT_TO_ME", None, {"url": url}).signing_key)


class _Story:
    def __init__(self, graph: Graph, wakes: queue.Queue[Digest], logs: queue.Queue[Json]) -> None:
        self._graph, self._wakes, self._logs = graph, wakes, logs
        self._console = Console(highlight=False, markup=False)
        self._started = time.monotonic()

    def tell(self) -> None:
        self._await_log("daemon.ready")
        self._console.print(
            f"The daemon is up, with a window of {_WINDOW_SECONDS} s instead of the usual 150 s."
        )

        self._scene("A burst becomes one wake")
        for subject in ("Schema draft is ready", "Migration notes", "One more thing"):
            self._send(subject)
            time.sleep(0.2)
        self._show_wake()

        self._scene("A day-old message stays silent")
        self._send("Yesterday's news", age=DAY)
        line = self._await_log("wake.suppressed")
        hours = line["oldest_age_ms"] // HOUR
        self._say("silent", f"{line['count']} {line['reason']} message, {hours} h old", "yellow")
        time.sleep(_WINDOW_SECONDS)
        self._say("silent", f"{self._wakes.qsize()} wakes after a full window", "yellow")

        self._scene("An urgent message goes at once")
        self._send("Production is down", priority="high")
        self._show_wake()

    def _send(self, subject: str, priority: str = "normal", age: int = 0) -> None:
        planner = Caller(self._graph, "@planner", clock=lambda: wall_clock() - age)
        send(planner, Draft("@builder", subject, priority=priority))
        self._say("mail", f'@planner to @builder, {priority}: "{subject}"', "cyan")

    def _show_wake(self) -> None:
        digest = self._wakes.get(timeout=_PATIENCE_SECONDS)
        mail = digest.payload.breakdown.sent_to_me
        count = counted(mail.count, "message")
        self._say("WAKE", f"{digest.agent_identity}: {count}, signature verified", "bold green")
        self._say("", f'latest: "{mail.latest and mail.latest.subject}"', "")

    def _await_log(self, event: str) -> Json:
        while (line := self._logs.get(timeout=_PATIENCE_SECONDS))["event"] != event:
            pass
        return line

    def _scene(self, title: str) -> None:
        self._console.print(f"\n{title}", style="bold")
        self._started = time.monotonic()

    def _say(self, label: str, text: str, style: str) -> None:
        moment = f"{time.monotonic() - self._started:5.2f} s" if label else ""
        self._console.print(f"  {moment:7}  ", style="dim", end="")
        self._console.print(f"{label:7}", style=style, end="")
        self._console.print(text)


@contextmanager
def _receiver(keys: list[str], wakes: queue.Queue[Digest]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                wakes.put(verify_wake(body, dict(self.headers), keys[0], now_ms=wall_clock()))
                self.send_response(202)
            except InvalidWake as refusal:
                self.send_response(refusal.status)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            """The story is the only output."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/wake"
        finally:
            server.shutdown()


@contextmanager
def _daemon(folder: str) -> Iterator[queue.Queue[Json]]:
    """The user's own settings must not reach it, so it gets an env file of its own."""
    env_file = Path(folder) / "demo.env"
    env_file.write_text(f"WAKE_COALESCE_WINDOW_SECONDS={_WINDOW_SECONDS}\n")
    environment = {
        name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))
    }
    environment |= {"HOME": folder, "WAKE_STATE_DIR": folder, "WAKE_ENV_FILE": str(env_file)}
    command = [sys.executable, "-m", "wake_daemon", "run"]
    logs: queue.Queue[Json] = queue.Queue()
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:

        def collect() -> None:
            for line in process.stderr or ():
                logs.put(json.loads(line) if line.startswith("{") else {"event": line})

        reader = threading.Thread(target=collect, daemon=True)
        reader.start()
        try:
            yield logs
        finally:
            process.terminate()
            reader.join()
