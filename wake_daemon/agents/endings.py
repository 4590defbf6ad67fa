"""Reading the answer to a prompt: whether the turn has failed and why, and what it has cost."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from wake_daemon.agents.rpc import RpcError
from wake_daemon.fields import Json
from wake_daemon.scheduling.inputs.turn_state import AbortCause

_TOKENS = {"input": "inputTokens", "output": "outputTokens", "total": "totalTokens"}
_EARLY_STOPS = ("max_tokens", "max_turn_requests", "refusal", "cancelled")


class Abort(NamedTuple):
    """Why a turn did not complete. The `note` is logged, so it is in our words, not the agent's."""

    cause: AbortCause
    note: str


EXITED = Abort(AbortCause.PROCESS_DIED, "the agent exited")
MODEL_FAILED = Abort(AbortCause.MODEL_ERROR, "the model failed")
NO_USABLE_ANSWER = Abort(AbortCause.MODEL_ERROR, "the model's answer was empty, broken or blocked")


def shut_down(note: str) -> Abort:
    return Abort(AbortCause.SHUT_DOWN, note)


def abort_in(answer: Json | RpcError) -> Abort | None:
    """None if the prompt ended as it should."""
    if isinstance(answer, RpcError):
        return Abort(AbortCause.MODEL_ERROR, "the agent reported an error")
    reason = answer.get("stopReason")
    if reason == "end_turn":
        return None
    if reason in _EARLY_STOPS:
        return Abort(AbortCause.STOPPED_EARLY, f"the agent stopped with {reason}")
    return Abort(AbortCause.MODEL_ERROR, "the agent's answer was not ACP")


def tokens_in(usages: Iterable[Json]) -> Json | None:
    """The sum of the `usage` of a turn's prompts. None if the agent reported no count."""
    sums: Counter[str] = Counter()
    for usage in usages:
        for ours, theirs in _TOKENS.items():
            count = usage.get(theirs)
            if type(count) is int and 0 <= count < 2**48:
                sums[ours] += count
    sums.setdefault("total", sums["input"] + sums["output"])
    return {name: sums[name] for name in _TOKENS} if len(sums) > 1 or sums["total"] else None
