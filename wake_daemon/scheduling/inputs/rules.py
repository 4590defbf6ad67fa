"""The settings that the scheduler goes by. Times are in milliseconds; see docs/settings.md.

The timers hold for every route. A route may have a policy of its own, which says how eagerly it is
woken, how often it is followed up, and how many wakes it may have.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from wake_daemon.fields import Json
from wake_daemon.times import DAY, SECOND

MAX_FOLLOW_UP_SECONDS = DAY // SECOND
MAX_WAKES_PER_HOUR = 3600

# The fields of a subscription's metadata that tune its route, and so do not tell routes apart.
TUNING_FIELDS = ("coalesceWindow", "pace", "followUp", "maxWakesPerHour")


class Pace(StrEnum):
    """What decides when a queue is due."""

    TIMERS = "timers"  # a window of quiet, a refractory and a hard cap
    PROMPT = "prompt"  # work goes at once, and news waits for the next wake


@dataclass(frozen=True, slots=True)
class Policy:
    """The three settings that a route may have of its own. With these defaults, each is off."""

    pace: Pace = Pace.TIMERS
    follow_up: int = 0  # the period of the follow-up schedule
    max_wakes: int = 0  # in any hour


@dataclass(frozen=True, slots=True)
class PolicyOverrides:
    """What one subscription says about its route's policy. None leaves a setting to others."""

    pace: Pace | None = None
    follow_up: int | None = None
    max_wakes: int | None = None


def read_overrides(metadata: Json) -> PolicyOverrides:
    """The mailbox refuses a bad value. One that another program stored counts as left out."""
    pace, seconds = metadata.get("pace"), metadata.get("followUp")
    return PolicyOverrides(
        pace=Pace(pace) if pace in tuple(Pace) else None,
        follow_up=period_of(seconds) if seconds is not None and is_follow_up(seconds) else None,
        max_wakes=metadata["maxWakesPerHour"]
        if is_budget(metadata.get("maxWakesPerHour"))
        else None,
    )


def is_follow_up(seconds: object) -> bool:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        return False
    return 0 <= seconds <= MAX_FOLLOW_UP_SECONDS


def is_budget(wakes: object) -> bool:
    return type(wakes) is int and 0 <= wakes <= MAX_WAKES_PER_HOUR


def period_of(seconds: float) -> int:
    """In milliseconds. A tiny period must not round to 0, which would turn follow-ups off."""
    return max(round(seconds * SECOND), 1) if seconds else 0


def policy_of(oldest_first: Iterable[PolicyOverrides], defaults: Policy) -> Policy:
    """Each setting comes from the oldest of a route's subscriptions that has it."""
    policy = defaults
    for own in reversed(list(oldest_first)):
        policy = Policy(
            policy.pace if own.pace is None else own.pace,
            policy.follow_up if own.follow_up is None else own.follow_up,
            policy.max_wakes if own.max_wakes is None else own.max_wakes,
        )
    return policy


@dataclass(frozen=True, slots=True)
class Timers:
    """How long things wait, on every route."""

    window: int
    refractory: int
    hard_cap: int
    urgent_refractory: int
    retry_max: int
    prompt_delay: int
    news_wait: int


@dataclass(frozen=True, slots=True)
class Rules:
    """The timers, the policy of a route that has none of its own, and the owner's seat."""

    timers: Timers
    policy: Policy = field(default_factory=Policy)
    owner: str | None = None

    def policy_for(self, seat: str, oldest_first: Iterable[PolicyOverrides]) -> Policy:
        """The owner is a person, who is not followed up and must always be able to get an alert."""
        policy = policy_of(oldest_first, self.policy)
        return Policy(policy.pace) if seat == self.owner else policy
