"""Recognising a process that an earlier run of the receiver started."""

from pathlib import Path
from typing import NamedTuple

_START_TIME = 18  # its index among the fields that follow the state in /proc/PID/stat


class ProcessIdentity(NamedTuple):
    """One process, told apart from any later one that is given the same id."""

    pid: int
    birth: str  # the machine's boot id, and the time since that boot at which the process started

    def is_running(self) -> bool:
        return identify(self.pid) == self


def identify(pid: int) -> ProcessIdentity | None:
    """None if the process has ended, or where there is no /proc."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    if state == b"Z":  # it has ended, and its parent has yet to collect the exit status
        return None
    return ProcessIdentity(pid, f"{boot}/{int(fields[_START_TIME])}")
