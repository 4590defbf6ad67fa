"""What a receiver's refusal means, and what to do about it."""

from enum import IntEnum
from typing import NamedTuple

from wake_daemon.core.answers import Cause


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


def advise(cause: Cause, seat: str, subscription: str) -> Advice:
    found = _ADVICE[cause]
    return found._replace(remedy=found.remedy.format(seat=seat, subscription=subscription))


def no_route_remedy(seat: str) -> str:
    return f"Connect it, as with `wake-daemon connect {seat} --host tmux --target <session>`."


def paused_remedy(seat: str) -> str:
    return f"Run `wake-daemon seat resume {seat}`."
