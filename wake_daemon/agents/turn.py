"""One turn of an agent that we run, while it lasts."""

from collections import Counter
from dataclasses import dataclass, field

from wake_daemon.fields import Json, mapping
from wake_daemon.mailbox.turn_recorder import TurnRecorder

_TOKENS = {"input": "inputTokens", "output": "outputTokens", "total": "totalTokens"}
_EARLY_STOPS = ("max_tokens", "max_turn_requests", "refusal", "cancelled")
_MOST_PROMPTS_AFTER_REFUSALS = 3


@dataclass(slots=True)
class RunningTurn:
    """Its times are in milliseconds that the machine was awake."""

    record: TurnRecorder
    prompts: int  # that have yet to return; 0 in a turn that the agent took by itself
    fault: str | None = None  # why it will be aborted, in our words and never the agent's
    can_be_joined: bool = True
    silent_for: int = 0
    unrecorded_for: int = 0
    has_progressed: bool = False  # since the graph was last told
    cancelled_for: int | None = None
    was_refused: bool = False  # a permission, during the running prompt
    _prompts_after_refusals: int = 0
    _usages: list[Json] = field(default_factory=list)

    def heard(self) -> None:
        self.silent_for, self.has_progressed = 0, True

    def age(self, elapsed: int) -> None:
        self.silent_for += elapsed
        self.unrecorded_for += elapsed
        if self.cancelled_for is not None:
            self.cancelled_for += elapsed

    def goes_on_after_refusal(self, result: Json) -> bool:
        """Whether to prompt again, because a refusal has cancelled the prompt, as in Codex.

        If the turn were aborted, each follow-up would give the same mail and meet the same refusal.
        """
        was_refused, self.was_refused = self.was_refused, False
        if not was_refused or self.fault or result.get("stopReason") != "cancelled":
            return False
        self._note_usage(result)
        self._prompts_after_refusals += 1
        return self._prompts_after_refusals <= _MOST_PROMPTS_AFTER_REFUSALS

    def prompt_returned(self, result: Json) -> None:
        self.prompts -= 1
        self.fault = self.fault or _fault_in(result)
        self._note_usage(result)

    def _note_usage(self, result: Json) -> None:
        usage = mapping(result.get("usage"))
        if usage not in self._usages:  # prompts that return together report the same tokens
            self._usages.append(usage)

    def tokens(self) -> Json | None:
        sums: Counter[str] = Counter()
        for usage in self._usages:
            for ours, theirs in _TOKENS.items():
                count = usage.get(theirs)
                if type(count) is int and 0 <= count < 2**48:
                    sums[ours] += count
        sums.setdefault("total", sums["input"] + sums["output"])
        return {name: sums[name] for name in _TOKENS} if len(sums) > 1 or sums["total"] else None


def _fault_in(result: Json) -> str | None:
    reason = result.get("stopReason")
    if reason == "end_turn":
        return None
    if reason in _EARLY_STOPS:
        return f"the agent stopped with {reason}"
    return "the agent reported an error" if "error" in result else "the agent's answer was not ACP"
