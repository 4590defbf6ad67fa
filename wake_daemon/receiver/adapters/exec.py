"""`exec`: start a command, with no shell. It belongs to the agent and may outlive the receiver."""

import asyncio
import os
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

from pydantic import Field, field_validator

from wake_daemon.receiver.adapters.base import Adapter, Argument, Busy, Failed, Handover, Host
from wake_daemon.runtime.logs import log
from wake_daemon.times import SECOND

PLACEHOLDER = "{text}"


class Exec(Adapter):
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

    async def hand_over(self, wake: Handover, host: Host) -> None:
        if _still_runs(wake.seat, host):
            raise Busy("its last command still runs")
        process = self._start(wake)
        exited = host.exits[wake.seat] = _watch(process)
        if birth := _birth(process.pid):
            await host.record.note_command(wake.seat, process.pid, birth)
        # The timeout bounds the hand-over and not the turn, so the grace must end before it.
        grace = min(self.grace_ms, self.attempt_timeout_ms * 0.8) / SECOND
        await asyncio.wait([asyncio.wrap_future(exited)], timeout=grace)
        if birth and not _birth(process.pid):
            await asyncio.wait([asyncio.wrap_future(exited)])  # it ended while we were held up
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
    """asyncio's own subprocesses are killed when their loop closes, so a thread waits instead."""
    exited: Future[int] = Future()
    threading.Thread(target=lambda: exited.set_result(process.wait()), daemon=True).start()
    return exited


def _still_runs(seat: str, host: Host) -> bool:
    if seat in host.exits:
        return not host.exits[seat].done()
    earlier = host.record.commands.get(seat)
    return earlier is not None and _birth(earlier[0]) == earlier[1]


def _birth(pid: int) -> str | None:
    """What tells a live process from a later one with its id. None where there is no /proc."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    return None if state == b"Z" else f"{boot}/{int(fields[18])}"


def _log_failure(seat: str, status: int) -> None:
    if status:
        log.warning("command.failed", seat=seat, exit_status=status)
