"""Which agent holds a seat, and what it is doing. Hooks and the receiver share it as a file."""

import fcntl
import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wake_daemon.core.turns import FRESH_FOR, Ending
from wake_daemon.errors import Refused
from wake_daemon.hosts.hooks.agents import Agent
from wake_daemon.hosts.processes import ProcessIdentity
from wake_daemon.runtime.private_files import make_private_folder, replace_private_file

PATIENCE_SECONDS = 2  # for a lock, on this file or on the graph: an agent may be waiting


class OpenTurn(NamedTuple):
    """A turn whose end is not yet in the graph."""

    id: str | None  # None if the receiver started the agent for this turn, and so records it
    started_at: int
    progress_at: int
    began_with_wake: bool = False
    kept_going: bool = False
    awaits_prompt: bool = False  # Gemini CLI reports being kept going as a new prompt
    failed_at: int | None = None  # a model request failed then, and nothing was heard since
    ending: Ending | None = None  # it has ended, and the graph could not be written


class Holder(NamedTuple):
    """The agent whose hooks count for a seat."""

    agent: Agent
    turn: OpenTurn | None = None
    closed: bool = False  # its session has ended
    woken_at: int | None = None  # it was given a wake, and has yet to start the turn
    interrupted: bool = False  # a person stopped its last turn

    # How the receiver finds it, and learns what no hook tells.
    tmux_socket: str | None = None
    tmux_pane: str | None = None
    status_file: str | None = None

    # The unread messages that need no more mention, as of this row of the graph's log.
    seen_mail: tuple[str, ...] = ()
    seen_log: int = 0

    def is_working(self, now: int) -> bool:
        turn = self.turn
        return turn is not None and turn.ending is None and now < turn.progress_at + FRESH_FOR


class HolderFile:
    """Where the holder of one seat of one graph is kept. Reading it needs no lock."""

    def __init__(self, folder: Path, graph: Path, seat: str) -> None:
        self.folder, self.graph, self.seat = folder, graph, seat
        # Projects may share a receiver, and each have a seat of this name.
        self.key = f"{zlib.crc32(os.fsencode(graph.resolve())):08x}"
        self._path = folder / f"holder-{self.key}-{zlib.crc32(seat.encode()):08x}.json"

    def read(self) -> Holder | None:
        """A damaged file counts as none, and the agent's next hook writes it anew."""
        try:
            stored = json.loads(self._path.read_bytes())
            agent, turn = Agent(**stored["agent"]), stored["turn"]
            window = ProcessIdentity(*agent.window) if agent.window else None
            return Holder(**stored)._replace(
                agent=agent._replace(process=ProcessIdentity(*agent.process), window=window),
                turn=turn and OpenTurn(**turn),
                seen_mail=tuple(stored["seen_mail"]),
            )
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None

    def write(self, holder: Holder) -> None:
        """The caller holds the lock."""
        parts = {"agent": holder.agent._asdict(), "turn": holder.turn and holder.turn._asdict()}
        replace_private_file(self._path, json.dumps(holder._asdict() | parts))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hosts run hooks side by side, and the receiver writes too."""
        make_private_folder(self.folder)
        lock = os.open(self._path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS
        try:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise Refused(f"another process keeps {self._path} locked") from None
                    time.sleep(0.005)
            yield
        finally:
            os.close(lock)
