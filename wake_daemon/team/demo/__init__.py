"""`wake-daemon demo`: a team of scripted agents does one job, through the real commands."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from wake_daemon.config.teams import TEAM_FILE
from wake_daemon.errors import WakeDaemonError

_PROGRAM = [sys.executable, "-m", "wake_daemon"]
_AGENT = [sys.executable, "-m", "wake_daemon.team.demo.agents"]
_SEATS = ("planner", "builder", "reviewer")
_FOLLOW_UP_SECONDS = 3
_PATIENCE_SECONDS = 60


def run_demo() -> None:
    console = Console(highlight=False, markup=False)
    with tempfile.TemporaryDirectory(prefix="wake-demo-") as folder:
        project = _Project(Path(folder), console)
        console.print(
            "Three scripted agents, and no model. The builder will die in its first turn.\n"
            "They run with no sandbox, where each real agent of a team would get one.\n"
            f"Follow-ups come after {_FOLLOW_UP_SECONDS} s here, in place of the usual 300 s."
        )
        with project.up():
            project.show("send", "@planner", "Add a dark theme", "--task")
            with console.status("The team is at work"):
                project.wait_for("the planner's report", project.has_notified)
            project.show("log")
            project.show("check")


class _Project:
    """A scratch folder that is both the team's project and its home."""

    def __init__(self, folder: Path, console: Console) -> None:
        self._folder, self._console = folder, console
        self._log, self._notified = folder / "up.log", folder / "notified"
        self._log.touch()
        (folder / TEAM_FILE).write_text(_team_file(self._notified))
        # The user's own settings must not reach the team, so it has an env file of its own.
        (folder / "demo.env").write_text("WAKE_PROMPT_DELAY_SECONDS=0.5\n")
        kept = ("PYTHON", "LD_", "PATH", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_", "TZ")
        self._environment = {name: os.environ[name] for name in os.environ if name.startswith(kept)}
        self._environment |= {"HOME": str(folder), "WAKE_ENV_FILE": str(folder / "demo.env")}

    @contextmanager
    def up(self) -> Iterator[None]:
        self._echo("up")
        with (
            self._log.open("w") as log,
            subprocess.Popen(
                [*_PROGRAM, "up"], cwd=self._folder, env=self._environment, stdout=log, stderr=log
            ) as process,
        ):
            try:
                self.wait_for("the team's start", lambda: "team.ready" in self._log.read_text())
                self._console.print(f"Ready: {', '.join(f'@{seat}' for seat in _SEATS)}")
                yield
            finally:
                process.terminate()

    def show(self, *arguments: str) -> None:
        self._echo(*arguments)
        command = [*_PROGRAM, *arguments]
        if subprocess.run(command, cwd=self._folder, env=self._environment).returncode:
            raise WakeDaemonError(f"the demo's `{arguments[0]}` failed")

    def has_notified(self) -> bool:
        return self._notified.exists()

    def wait_for(self, what: str, has_happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not has_happened():
            if time.monotonic() > deadline:
                last_line = self._log.read_text().strip().rpartition("\n")[2]
                raise WakeDaemonError(f"the demo waited in vain for {what}; `up` said {last_line}")
            time.sleep(0.1)

    def _echo(self, *arguments: str) -> None:
        self._console.print(f"\n$ wake-daemon {shlex.join(arguments)}", style="bold")


def _team_file(notified: Path) -> str:
    """A list of strings is written alike in JSON and in TOML."""
    notify, command = (
        json.dumps(each, ensure_ascii=False) for each in (["touch", str(notified)], _AGENT)
    )
    seats = "".join(f'[seats.{seat}]\nhost = "exec"\ncommand = {command}\n' for seat in _SEATS)
    return f"notify = {notify}\nfollow-up = {_FOLLOW_UP_SECONDS}\n{seats}"
