"""Finding and ending all the processes that an agent started."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import anyio

from wake_daemon.process.identity import ProcessIdentity

# Agents start their commands in sessions of their own. Once such a command's parent has died,
# this inherited variable is all that shows whose it is.
MARK_VARIABLE = "WAKE_AGENT_RUN"

_GRACE_SECONDS = 0.5  # between SIGTERM and SIGKILL; the receiver has 1.5 s for its whole stop


class Process(NamedTuple):
    """A living process, as /proc shows it."""

    pid: int
    parent: int
    session: int
    born: float  # in seconds since boot


@dataclass(frozen=True, slots=True)
class ProcessTree:
    """A process that leads a session, and what came from it. Without /proc it looks empty."""

    leader: ProcessIdentity
    mark: str

    def members(self) -> set[Process]:
        born = _seconds(self.leader.birth.rpartition("/")[2])
        younger = [each for each in _processes() if each.born >= born and each.pid != os.getpid()]
        found = {each for each in younger if self._is_marked(each.pid)}
        # After the leader's death its id may go to a stranger, so the id alone proves nothing.
        if self.leader.is_running() or any(each.session == self.leader.pid for each in found):
            found |= {each for each in younger if each.session == self.leader.pid}
        children = defaultdict(list)
        for each in younger:
            children[each.parent].append(each)
        unvisited = list(found)
        while unvisited:
            for child in children.pop(unvisited.pop().pid, ()):
                found.add(child)
                unvisited.append(child)
        return found

    async def end(self) -> None:
        asked = self.members()
        _signal(asked, signal.SIGTERM)
        await _wait_for_end(asked)
        # Some may have started others meanwhile, and some can no longer be traced to the leader.
        left = self.members() | _living(asked)
        _signal(left, signal.SIGKILL)
        await _wait_for_end(left)

    def _is_marked(self, pid: int) -> bool:
        try:
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        except OSError:
            return False
        return f"{MARK_VARIABLE}={self.mark}".encode() in variables


def since_boot() -> float:
    """Now, on the clock of `Process.born`."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def _processes() -> Iterator[Process]:
    for entry in Path("/proc").glob("[0-9]*"):
        process = _read(int(entry.name))
        if process:
            yield process


def _read(pid: int) -> Process | None:
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    if state == b"Z":
        return None
    return Process(pid, parent=int(fields[0]), session=int(fields[2]), born=_seconds(fields[18]))


def _seconds(ticks: str | bytes) -> float:
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def _living(processes: Collection[Process]) -> set[Process]:
    now = ((each, _read(each.pid)) for each in processes)
    return {each for each, found in now if found and found.born == each.born}


def _signal(processes: Collection[Process], number: int) -> None:
    for each in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(each.pid, number)


async def _wait_for_end(processes: Collection[Process]) -> None:
    with anyio.move_on_after(_GRACE_SECONDS):
        while _living(processes):  # noqa: ASYNC110 (only a parent is told of a process's end)
            await anyio.sleep(0.01)
