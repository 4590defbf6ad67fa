"""What a receiver's refusal means, and what to do about it."""

from enum import IntEnum
from typing import NamedTuple

from wake_daemon.core.answers import Cause
from wake_daemon.runtime.teams import OWNER, Team


class Stage(IntEnum):
    """How far a wake gets, in order."""

    CONNECTION = 0
    ROUTE = 1
    SIGNATURE = 2
    AGENT = 3
    HAND_OVER = 4


class Advice(NamedTuple):
    """Where a wake stopped, why in plain words, and what to do."""

    stage: Stage
    cause: str
    remedy: str


RECONNECT = (
    "Run `wake-daemon connect {seat} …` again, which writes its id and key to the manifest;"
    " a receiver of your own must be given them."
)
RESTART_UP = "Restart `wake-daemon up`, which makes its route and key match wake.toml."

_ADVICE = {
    Cause.ADDRESS_NOT_ALLOWED: Advice(
        Stage.CONNECTION,
        "its address is not allowed",
        "Add its range to WAKE_ALLOWED_NETWORKS, or change the subscription's URL.",
    ),
    Cause.LINK_LOCAL: Advice(
        Stage.CONNECTION, "its address is link-local", "Give the subscription another URL."
    ),
    Cause.MALFORMED_URL: Advice(
        Stage.CONNECTION, "its URL cannot be used", "Give the subscription another."
    ),
    Cause.NO_CONNECTION: Advice(
        Stage.CONNECTION,
        "the receiver cannot be reached",
        "Start `wake-daemon receive` on the agent's machine, or check the URL in"
        " `wake-daemon subscription list --as {seat}`.",
    ),
    Cause.NO_ANSWER: Advice(
        Stage.CONNECTION,
        "the receiver does not answer",
        "Read the receiver's log; it must answer within WAKE_ATTEMPT_TIMEOUT_SECONDS.",
    ),
    Cause.UNKNOWN_ROUTE: Advice(Stage.ROUTE, "the receiver does not know this route", RECONNECT),
    Cause.WRONG_SEAT: Advice(
        Stage.ROUTE, "the receiver has this route for another seat", RECONNECT
    ),
    Cause.WRONG_PATH: Advice(
        Stage.ROUTE,
        "nothing takes wakes at that path",
        "Check the subscription's URL; ours ends in /wake.",
    ),
    Cause.GONE: Advice(
        Stage.ROUTE,
        "the receiver said that the route is gone",
        "If it is back, run `wake-daemon subscription resume {subscription} --as {seat}`.",
    ),
    Cause.CLOCKS_DIFFER: Advice(
        Stage.SIGNATURE,
        "the two machines' clocks differ by over five minutes",
        "Set both clocks right.",
    ),
    Cause.WRONG_KEY: Advice(Stage.SIGNATURE, "the receiver has the wrong signing key", RECONNECT),
    Cause.BUSY: Advice(
        Stage.AGENT,
        "the agent is busy",
        "Wait for its turn to end. If it is idle, the receiver's wake.refused log line says why.",
    ),
    Cause.HAND_OVER_FAILED: Advice(
        Stage.HAND_OVER,
        "the receiver could not hand the wake to the agent",
        "Check that the agent is running; the receiver's wake.refused log line says what failed.",
    ),
    Cause.REFUSED: Advice(Stage.ROUTE, "the receiver refuses the wake", "Read the receiver's log."),
}


# In a team, `up` is the daemon and the receiver, and it makes the routes.
_TEAM_REMEDIES = {
    Cause.NO_CONNECTION: "Start `wake-daemon up`. If the seat has a url in wake.toml, check that.",
    Cause.UNKNOWN_ROUTE: RESTART_UP,
    Cause.WRONG_SEAT: RESTART_UP,
    Cause.WRONG_KEY: RESTART_UP,
    Cause.HAND_OVER_FAILED: (
        "The wake.refused line in the log of `wake-daemon up` says what failed. If the fault is in"
        " wake.toml, mend it and restart `wake-daemon up`."
    ),
}


def advise(cause: Cause, seat: str, subscription: str, *, in_team: bool = False) -> Advice:
    found = _ADVICE[cause]
    remedy = _TEAM_REMEDIES.get(cause, found.remedy) if in_team else found.remedy
    return found._replace(remedy=remedy.format(seat=seat, subscription=subscription))


def start_remedy(team: Team | None) -> str:
    if team:
        return f"Start the team: `wake-daemon up`, in {team.project}."
    return "Start the daemon: `wake-daemon run`, or its systemd unit."


def no_route_remedy(seat: str, team: Team | None) -> str:
    if team and seat == OWNER:
        return "Read it with `wake-daemon check`. To be told of mail, set notify in wake.toml."
    if team and seat in team.seats:
        return "Mend it in wake.toml, and restart `wake-daemon up`, which says what is wrong."
    if team:
        return "Add it to wake.toml, and restart `wake-daemon up`."
    return f"Connect it, as with `wake-daemon connect {seat} --host tmux --target <session>`."


def paused_remedy(seat: str) -> str:
    return f"Run `wake-daemon seat resume {seat}`."
