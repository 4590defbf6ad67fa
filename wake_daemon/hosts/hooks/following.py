"""Acting on a hook's event: choosing the holder, recording its turn, and telling it of mail."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from wake_daemon.fields import Json
from wake_daemon.hosts.hooks.events import CLAUDE_CODE, CODEX, GEMINI, HookEvent, HookKind
from wake_daemon.hosts.hooks.holder import PATIENCE_SECONDS, Holder, HolderFile, OpenTurn, claim
from wake_daemon.hosts.hooks.open_agents import OpenAgent, is_running
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.storage.graph import hook_queries
from wake_daemon.storage.graph.connection import Graph, open_graph
from wake_daemon.times import MINUTE

# Progress is seldom written, because each write waits for the disk and makes the daemon read the
# graph. That is enough, since a turn goes stale only after a much longer silence.
_PROGRESS_EVERY = MINUTE

_MOST_UNRECORDED = 100  # turns, so that a graph that is gone for good does not grow the file


def follow(file: HolderFile, agent: OpenAgent, event: HookEvent, now: int) -> Json | None:
    """Act on an event, and return what to answer the host, if anything."""
    with file.locked():
        before = file.read()
        claimed = claim(file.seat, before, agent, event)
        if claimed is None:
            return None
        seat = HookedSeat(file, before or Holder(claimed), now)
        answer = None
        try:
            try:
                seat.give_to(claimed, event)
                answer = seat.on(event)
            finally:
                seat.record()
        except sqlite3.OperationalError:
            if answer is None:  # an answer must go out, since the holder says that it has
                raise
        finally:
            # Written even if the graph failed, so that the next hook or the receiver catches up.
            if seat.holder != before:
                file.write(seat.holder)
        return answer


class HookedSeat:
    """A seat at one moment, while its file is locked.

    Events change only `holder`. The caller then calls `record`, and stores `holder` in any case.
    """

    def __init__(self, file: HolderFile, holder: Holder, now: int) -> None:
        self.holder, self._file, self._name, self._now = holder, file, file.seat, now

    def give_to(self, agent: OpenAgent, event: HookEvent) -> None:
        old = self.holder.agent
        # A new session id means another agent only in Codex. Gemini CLI may change it in mid-turn.
        is_other_thread = agent.host == CODEX and old.session != agent.session
        if old.process != agent.process or is_other_thread:
            self.holder = self.holder._replace(seen_mail=(), seen_log=0, woken_at=None)
            self.end_turn(Ending.BLOCKED if is_running(old.process) else Ending.ABORTED)
        self.holder = self.holder._replace(
            agent=agent,
            closed=False,
            tmux_socket=os.environ.get("TMUX", "").rsplit(",", 2)[0] or None,
            tmux_pane=os.environ.get("TMUX_PANE"),
            status_file=_status_file(agent),
        )

    def on(self, event: HookEvent) -> Json | None:
        turn = self.holder.turn
        match event.kind:
            case HookKind.PROMPTED:
                self._on_prompt(event)
            # Codex also reports a command that ends after its turn was interrupted.
            case HookKind.USED_TOOL if turn or not self.holder.interrupted:
                self._progress()
                return self._tell_of_new_mail(event)
            case HookKind.WORKED if turn:
                self._progress()
            case HookKind.MODEL_FAILED if turn:
                self._amend_turn(turn._replace(failed_at=self._now))
            case HookKind.STOPPED:
                return self._on_stop(event)
            case HookKind.DIED:
                self.end_turn(Ending.ABORTED)
            case HookKind.INTERRUPTED:
                self.holder = self.holder._replace(interrupted=True)
                self.end_turn(Ending.BLOCKED)
            case HookKind.CLOSED:
                # After /clear or /resume the same agent goes on, so its seat is not free meanwhile.
                goes_on = event.text("reason") in ("clear", "resume")
                self.holder = self.holder._replace(closed=not goes_on)
                self.end_turn(Ending.BLOCKED)
        return None

    def end_turn(self, ending: Ending) -> None:
        """End the open turn as `ending`, unless a failure or another ending is already noted."""
        turn = self.holder.turn
        if turn is None:
            return
        if turn.failed_at is not None and ending is Ending.BLOCKED:
            ending = Ending.ABORTED
        ended = [turn._replace(ending=turn.ending or ending, ended_at=self._now)] if turn.id else []
        waiting = (*self.holder.ended, *ended)[-_MOST_UNRECORDED:]
        self.holder = self.holder._replace(turn=None, ended=waiting)

    def record(self) -> None:
        """Write to the graph what it lacks, in order, and with the times at which it happened."""
        if not self.holder.is_ahead_of_graph:
            return
        from wake_daemon.mailbox import turns

        seat, host, current = self._name, self.holder.agent.host, self.holder.turn
        with self._graph(write=True) as db:
            for turn in self.holder.ended:
                turns.start_if_missing(db, seat, turn.started_at, str(turn.id), host)
                ending = Ending(str(turn.ending))
                turns.end(db, seat, self._now, ending, ended_at=turn.ended_at, turn_id=turn.id)
                self.holder = self.holder._replace(ended=self.holder.ended[1:])
            if current and current.id and not current.is_written:
                turns.start_if_missing(db, seat, current.started_at, current.id, host)
                if current.progress_at != current.started_at:
                    turns.progress(db, seat, current.progress_at, turn_id=current.id)
                self._amend_turn(current._replace(is_written=True))

    def _on_prompt(self, event: HookEvent) -> None:
        """A prompt starts a new turn, unless it is Gemini CLI's report of a blocked stop."""
        turn = self.holder.turn
        self.holder = self.holder._replace(woken_at=None, interrupted=False)
        if turn and turn.awaits_prompt:
            self._amend_turn(turn._replace(awaits_prompt=False))
        else:
            self.end_turn(Ending.BLOCKED)
        turn = self._progress()
        if event.host == CLAUDE_CODE and f"Wake for {self._name}:" in event.text("prompt"):
            self._amend_turn(turn._replace(began_with_wake=True))

    def _on_stop(self, event: HookEvent) -> Json | None:
        turn, reason = self.holder.turn, None
        was_kept_going = turn is not None and turn.kept_going
        # Claude Code treats a wake as a blocked stop, so it sets this flag in every woken turn.
        if not (turn and turn.began_with_wake):
            was_kept_going |= bool(event.fields.get("stop_hook_active"))
        try:
            if not was_kept_going:
                with self._graph() as db:
                    waiting = hook_queries.newest_unread(db, self._name)
                    reason = _mention(db, self._name, waiting, "unread")
        finally:
            if reason is None:
                self.end_turn(Ending.COMPLETED)
        if reason is None:
            return None
        turn = self._progress()
        self._amend_turn(turn._replace(kept_going=True, awaits_prompt=event.host == GEMINI))
        self.holder = self.holder._replace(seen_mail=waiting)
        return {"decision": "block", "reason": reason}

    def _tell_of_new_mail(self, event: HookEvent) -> Json | None:
        with self._graph() as db:
            head = hook_queries.log_head(db)
            if head == self.holder.seen_log:
                return None
            waiting, seen = hook_queries.newest_unread(db, self._name), set(self.holder.seen_mail)
            text = _mention(db, self._name, [each for each in waiting if each not in seen], "new")
        self.holder = self.holder._replace(seen_mail=waiting, seen_log=head)
        if text is None:
            return None
        return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}

    def _progress(self) -> OpenTurn:
        """Start a turn if none runs, and otherwise keep it fresh."""
        now, turn = self._now, self.holder.turn
        if turn and turn.ending:
            self.end_turn(turn.ending)
            turn = None
        is_due = turn is None or not 0 <= now - turn.progress_at < _PROGRESS_EVERY
        if turn is None:
            is_recorded = self.holder.agent.is_for_a_wake()
            turn = OpenTurn(None if is_recorded else os.urandom(16).hex(), now, now)
        turn = turn._replace(failed_at=None)
        if is_due:
            turn = turn._replace(progress_at=now, is_written=turn.id is None)
        self._amend_turn(turn)
        return turn

    def _amend_turn(self, turn: OpenTurn | None) -> None:
        self.holder = self.holder._replace(turn=turn)

    def _graph(self, *, write: bool = False) -> "closing[Graph]":
        return closing(open_graph(self._file.graph, write=write, patience=PATIENCE_SECONDS))


def _mention(db: Graph, seat: str, message_ids: Sequence[str], adjective: str) -> str | None:
    if not message_ids:
        return None
    from wake_daemon.hosts.hooks.news import mention

    return mention(db, seat, message_ids, adjective)


def _status_file(agent: OpenAgent) -> str | None:
    """Where Claude Code keeps what `claude agents` shows of a session."""
    if agent.host != CLAUDE_CODE:
        return None
    home = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return f"{home}/sessions/{agent.process.pid}.json"
