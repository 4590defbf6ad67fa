"""What an adapter is given, and the two ways in which it can say no."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Handover:
    """A verified wake, ready for its agent."""

    seat: str
    text: str  # the one line that the agent is shown
    digest: bytes  # the request's body, as it was signed
    source_ids: Collection[str] = ()  # the events that it announces
    is_urgent: bool = False  # it announces mail of high priority


class Busy(Exception):
    """The agent cannot take a turn now, and was given nothing."""


class Failed(Exception):
    """The hand-over did not work. The message is logged, so it holds no content or secret."""
