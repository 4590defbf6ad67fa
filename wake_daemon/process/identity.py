"""Recognising a process that was started earlier, even after its id has gone to another."""

import sys
from pathlib import Path
from typing import NamedTuple

_START_TIME = 18  # its index among the fields that follow the state in /proc/PID/stat


class ProcessIdentity(NamedTuple):
    """One process, told apart from any later one that is given the same id."""

    pid: int
    birth: str  # when it started. This text is stored, and is only ever compared

    def is_running(self) -> bool:
        return identify(self.pid) == self


def identify(pid: int) -> ProcessIdentity | None:
    """None if the process has ended, also while its parent has yet to collect its exit status."""
    birth = _birth_on_linux(pid) if sys.platform == "linux" else _birth_elsewhere(pid)
    return ProcessIdentity(pid, birth) if birth else None


def _birth_on_linux(pid: int) -> str | None:
    """The boot's id, and the time since then. psutil's time would move when the date is set."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    return None if state == b"Z" else f"{boot}/{int(fields[_START_TIME])}"


def _birth_elsewhere(pid: int) -> str | None:
    import psutil  # hooks load this module, and on Linux they need not wait for that import

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    except psutil.Error:
        return None
