"""Which open agent holds a seat, and which may take it. Hooks and the receiver share the file."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wake_daemon.config.paths import graph_key, holder_path
from wake_daemon.errors import Refused
from wake_daemon.hosts.hooks.events import CODEX, HookEvent, HookKind
from wake_daemon.hosts.hooks.open_agents import OpenAgent, codex_windows
from wake_daemon.process.files import make_private_folder, replace_private_file
from wake_daemon.process.identity import ProcessIdentity
from wake_daemon.scheduling.inputs.turn_state import FRESH_FOR, Ending

# How long to wait for a lock. It is short, because the agent waits for its hook meanwhile.
PATIENCE_SECONDS = 2

_SPARE_BYTES = 1024  # of blanks in the file, into which it can grow while the disk is full


class OpenTurn(NamedTuple):
    """A turn whose end is not yet in the graph."""

    id: str | None  # None if the receiver started the agent for this turn, and so records it
    started_at: int
    progress_at: int
    began_with_wake: bool = False
    kept_going: bool = False  # a hook has blocked its stop, because mail was unread
    awaits_prompt: bool = False  # Gemini CLI reports a blocked stop as a new prompt
    failed_at: int | None = None  # a model request failed then, and nothing was heard since
    ending: Ending | None = None
    ended_at: int | None = None
    is_written: bool = True  # the graph knows of its start and of `progress_at`


class Holder(NamedTuple):
    """The agent whose hooks count for a seat."""

    agent: OpenAgent
    turn: OpenTurn | None = None
    closed: bool = False  # its session has ended
    woken_at: int | None = None  # it was given a wake, and has yet to start the turn
    interrupted: bool = False  # a person stopped its last turn

    # Where the receiver finds the agent, and sees whether it is idle when no hook says so.
    tmux_socket: str | None = None
    tmux_pane: str | None = None
    status_file: str | None = None

    # The unread messages that hooks have already dealt with, and the last log row that they saw.
    seen_mail: tuple[str, ...] = ()
    seen_log: int = 0

    ended: tuple[OpenTurn, ...] = ()  # the turns whose end the graph has yet to take, oldest first

    @property
    def is_ahead_of_graph(self) -> bool:
        return bool(self.ended or (self.turn and not self.turn.is_written))

    def is_working(self, now: int) -> bool:
        turn = self.turn
        return turn is not None and turn.ending is None and now < turn.progress_at + FRESH_FOR


class HolderFile:
    """Where the holder of one seat of one graph is kept. Reading it needs no lock."""

    def __init__(self, folder: Path, graph: Path, seat: str) -> None:
        self.folder, self.graph, self.seat = folder, graph, seat
        self.key = graph_key(graph)
        self._path = holder_path(folder, graph, seat)

    def read(self) -> Holder | None:
        """A damaged file counts as none, and the agent's next hook writes it anew."""
        try:
            stored = json.loads(self._path.read_bytes())
            agent, turn = OpenAgent(**stored["agent"]), stored["turn"]
            window = ProcessIdentity(*agent.window) if agent.window else None
            return Holder(**stored)._replace(
                agent=agent._replace(process=ProcessIdentity(*agent.process), window=window),
                turn=turn and OpenTurn(**turn),
                seen_mail=tuple(stored["seen_mail"]),
                ended=tuple(OpenTurn(**each) for each in stored.get("ended", ())),
            )
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None

    def write(self, holder: Holder) -> None:
        """The caller holds the lock."""
        parts = {"agent": holder.agent._asdict(), "turn": holder.turn and holder.turn._asdict()}
        ended = [turn._asdict() for turn in holder.ended]
        text = json.dumps(holder._asdict() | parts | {"ended": ended})
        try:
            replace_private_file(self._path, text + " " * _SPARE_BYTES)
        except OSError:
            # A full disk has no room for a new file, but the old one can be overwritten. Nothing
            # else would remember that a turn has ended, since the hook is about to exit.
            with self._path.open("r+") as file:
                file.write(text.ljust(self._path.stat().st_size))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A lock is needed because hosts run several hooks at once, and the receiver writes too."""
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


def claim(seat: str, holder: Holder | None, agent: OpenAgent, event: HookEvent) -> OpenAgent | None:
    """Return the agent to store as the seat's holder, or None if it may not hold the seat."""
    if agent.headless and _is_for_another_seat(seat):
        return None  # it was started for another seat, and only shares this folder
    if agent.host == CODEX:
        return _claim_for_thread(holder, agent, event)
    if holder and holder.agent.process == agent.process:
        return agent  # perhaps in a new session, as after /clear
    return agent if _can_replace(holder, agent) else None


def _is_for_another_seat(seat: str) -> bool:
    started_for = os.environ.get("WAKE_AGENT_IDENTITY") or seat
    return started_for.lstrip("@").casefold() != seat.lstrip("@").casefold()


def _can_replace(holder: Holder | None, agent: OpenAgent) -> bool:
    if holder is None or holder.closed or not holder.agent.is_alive():
        return True
    return holder.agent.headless and not agent.headless  # a headless one could never be woken


def _claim_for_thread(
    holder: Holder | None, agent: OpenAgent, event: HookEvent
) -> OpenAgent | None:
    own = holder.agent if holder and holder.agent.host == CODEX else None
    is_own_thread = own is not None and own.session == agent.session
    may_have_moved = event.kind in (HookKind.OPENED, HookKind.PROMPTED)  # to another window
    if own and is_own_thread and own.process == agent.process and not may_have_moved:
        return own
    if agent.headless:
        # A closed thread can still be woken, so a short-lived `codex exec` must not replace it.
        may_take_it = own is None or agent.is_for_a_wake()
        return agent if is_own_thread or (may_take_it and _can_replace(holder, agent)) else None
    windows = codex_windows(event.text("cwd") or ".")
    if own and is_own_thread:
        is_same_window = own.window in windows or not windows
        return agent._replace(window=own.window if is_same_window else windows[-1])
    if event.kind is HookKind.CLOSED:
        return None  # the server closes a thread long after its window has gone
    agent = agent._replace(window=windows[-1] if windows else None)
    is_new_thread_of_own_window = own is not None and windows == [own.window]
    if is_new_thread_of_own_window and event.kind is HookKind.OPENED:
        return agent
    return agent if _can_replace(holder, agent) else None
