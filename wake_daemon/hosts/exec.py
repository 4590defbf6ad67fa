"""`exec`: start a command, with no shell. It belongs to the agent and may outlive the receiver."""

import os
import subprocess
import tempfile
import threading
from concurrent.futures import Future, wait

import anyio
from pydantic import Field, field_validator

from wake_daemon.core.fields import Json
from wake_daemon.hosts.base import Adapter, Argument, Host
from wake_daemon.hosts.handover import Busy, Failed, Handover
from wake_daemon.hosts.processes import identify
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.runtime.logs import log
from wake_daemon.times import SECOND

PLACEHOLDER = "{text}"


class ExecAdapter(Adapter):
    """Starts a command for each wake. The seat is busy for as long as that command runs.

    A command that ends within the grace answers with its exit status. One that is still running
    then is taken to be the agent's turn, and the wake counts as handed over.
    """

    name = "exec"

    command: list[Argument] = Field(min_length=1)
    cwd: Argument | None = None
    grace_ms: int = Field(1000, ge=0)

    @field_validator("command")
    @classmethod
    def _placeholder_stands_alone(cls, command: list[str]) -> list[str]:
        if any(PLACEHOLDER in each and each != PLACEHOLDER for each in command):
            raise ValueError(
                f'{PLACEHOLDER} must be a whole argument; in a script use "$WAKE_TEXT"'
            )
        return command

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        if _last_command_runs(wake.seat, resources):
            raise Busy("its last command still runs")
        process = self._start(wake)
        exited = resources.exits[wake.seat] = _watch(process)
        identity = identify(process.pid)
        # The attempt's timeout bounds the hand-over and not the turn. So the grace is kept shorter,
        # and if we are slow the timeout must not fail a command that has already started.
        grace = min(self.grace_ms, self.attempt_timeout_ms * 0.8) / SECOND
        with anyio.CancelScope(shield=True):
            if identity:
                await resources.commands.note_command(wake.seat, identity)
            await _wait_for_exit(exited, grace)
            if identity and not exited.done() and not identity.is_running():
                # It has ended, and the watching thread has yet to report with which status.
                await _wait_for_exit(exited, None)
        if not exited.done():
            exited.add_done_callback(lambda done: _log_failure(wake.seat, done.result()))
        elif exited.result() == os.EX_TEMPFAIL:
            raise Busy(f"its command exited {os.EX_TEMPFAIL}")
        elif exited.result() != 0:
            raise Failed(f"its command exited {exited.result()}")

    def _start(self, wake: Handover) -> subprocess.Popen[bytes]:
        """Stdin is a file, which needs no reader. Output could hold mail, so it is not logged."""
        with tempfile.TemporaryFile() as digest:
            digest.write(wake.digest)
            digest.seek(0)
            return subprocess.Popen(
                [wake.text if each == PLACEHOLDER else each for each in self.command],
                cwd=self.cwd,
                env=os.environ | {"WAKE_TEXT": wake.text, "WAKE_AGENT_IDENTITY": wake.seat},
                stdin=digest,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )


def _watch(process: subprocess.Popen[bytes]) -> Future[int]:
    """The event loop kills its own subprocesses when it closes, so a thread waits instead."""
    exited: Future[int] = Future()
    threading.Thread(target=lambda: exited.set_result(process.wait()), daemon=True).start()
    return exited


async def _wait_for_exit(exited: Future[int], seconds: float | None) -> None:
    # With a limiter of its own, this never queues behind other seats for a shared thread.
    await anyio.to_thread.run_sync(
        wait, [exited], seconds, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
    )


def _last_command_runs(seat: str, resources: Resources) -> bool:
    if seat in resources.exits:
        return not resources.exits[seat].done()
    before_restart = resources.commands.last_command(seat)
    return before_restart is not None and before_restart.is_running()


def _log_failure(seat: str, status: int) -> None:
    if status:
        log.warning("command.failed", seat=seat, exit_status=status)


def _settings(options: ConnectOptions, site: Site) -> Json:
    return {"command": list(options.command), "cwd": str(site.folder)}


HOST = Host(ExecAdapter, needs_command=True, settings=_settings)
