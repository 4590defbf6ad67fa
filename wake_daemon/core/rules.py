"""The settings that the scheduler goes by. Times are in milliseconds; see docs/settings.md."""

from dataclasses import dataclass, field

from wake_daemon.core.policy import Policy, policy_of
from wake_daemon.core.routes import Route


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

    def policy_for(self, route: Route) -> Policy:
        """The owner is a person: not to be chased, and never out of reach of an alert."""
        policy = policy_of((each.overrides for each in route.subscriptions), self.policy)
        return Policy(policy.pace) if route.seat == self.owner else policy
