"""Recognising a process that an earlier run of the receiver started."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Protocol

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


class Command(NamedTuple):
    """All that a receiver needs to follow a command that another one started."""

    seat: str
    turn_id: str
    source_ids: Collection[str]  # of the wake that it was started for
    started_at: int
    grace_ms: int
    graph: Path | None
    process: ProcessIdentity | None = None


class CommandRecord(Protocol):
    """Remembers each seat's command until it has ended, and which wakes were handed over."""

    def unfinished_commands(self) -> list[Command]: ...

    def note_command(self, command: Command) -> None: ...

    def forget_command(self, seat: str) -> None: ...

    def add(self, seat: str, source_ids: Collection[str]) -> None: ...
