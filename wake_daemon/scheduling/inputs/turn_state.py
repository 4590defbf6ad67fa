"""Turns: the stretches in which an agent works, as it or its host records them in the graph."""

from enum import StrEnum
from typing import NamedTuple

from wake_daemon.fields import Json, Unreadable, identifier
from wake_daemon.times import MINUTE, parse_time

TURN_LABEL = "AGENT_TURN_PRESENCE"
TURN_PREFIX = f"{TURN_LABEL}:"

# Both run from a turn's last progress.
FRESH_FOR = 30 * MINUTE
EXPIRES_AFTER = 60 * MINUTE


class Ending(StrEnum):
    """How a turn ended: its `terminalState`."""

    COMPLETED = "completed"
    BLOCKED = "blocked"  # a person interrupted it, so it is not followed up
    ABORTED = "aborted"  # it died, as on a model's error
    STALE = "stale"  # it fell silent, and nobody recorded its end


class AbortCause(StrEnum):
    """Why a turn was aborted, where its host can tell. It is stored as the turn's `cause`."""

    MODEL_ERROR = "model-error"  # the agent reported an error, or gave no usable answer
    STOPPED_EARLY = "stopped-early"  # the agent gave up, as at its limit of tokens for a turn
    PROCESS_DIED = "process-died"
    SILENT = "silent"  # the agent sent nothing for so long that we cancelled the turn
    SHUT_DOWN = "shut-down"  # we ended the agent, as when the receiver stopped


class Turn(NamedTuple):
    """One turn of one seat. `id` is its node's."""

    id: str
    seat: str
    started_at: int
    fresh_until: int
    ending: Ending | None  # None while it is active

    def is_running(self, now: int) -> bool:
        """A seat is working while this is true of its newest turn."""
        return self.ending is None and now < self.fresh_until

    def was_cut_short(self, now: int) -> bool:
        return self.ending not in (Ending.COMPLETED, Ending.BLOCKED) and not self.is_running(now)


def read_turn(node_id: str, properties: Json) -> Turn:
    started_at = parse_time(properties.get("startedAt"))
    if started_at is None:
        raise Unreadable
    ending, state = None, properties.get("terminalState")
    if properties.get("status") != "active":
        ending = Ending(state) if state in tuple(Ending) else Ending.COMPLETED
    fresh_until = parse_time(properties.get("freshUntil")) or started_at + FRESH_FOR
    seat = identifier(properties.get("agentIdentity"))
    return Turn(node_id, seat, started_at, fresh_until, ending)
