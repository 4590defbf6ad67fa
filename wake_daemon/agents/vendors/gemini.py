"""Gemini CLI, run by us."""

from wake_daemon.agents.mail_server import MAIL_SERVER, MAIL_TOOLS
from wake_daemon.agents.vendors.base import AnswerCheck, Joining, Vendor
from wake_daemon.fields import Json, dig

_TOOL_UPDATES = ("tool_call", "tool_call_update")


def _is_mail_tool(call: Json) -> bool:
    tool = dig(call, "_meta", "gemini-cli", "mcp")
    return dig(tool, "server_name") == MAIL_SERVER and dig(tool, "tool_name") in MAIL_TOOLS


class RetryCheck(AnswerCheck):
    """Gemini CLI retries an empty, malformed or blocked answer, and then ends the turn as usual.

    Silence after a tool call is no sign of that, since a model may rightly have no more to say, and
    Gemini CLI accepts such an answer at once. The sign is a retry that leads to nothing.
    """

    def __init__(self) -> None:
        self._is_retrying = False

    def note(self, update: Json) -> None:
        if _is_retry(update):
            self._is_retrying = True
        elif update.get("sessionUpdate") in ("agent_message_chunk", *_TOOL_UPDATES):
            self._is_retrying = False

    def has_failed(self, answer: Json) -> bool:
        return self._is_retrying


class _TokenCheck(RetryCheck):
    """Also finds a bad answer that had some text or was not retried, by the count of tokens.

    A prompt's count is the sum of the model calls that were accepted. If the calls that asked for
    tools make up all of it, then no last answer was accepted.
    """

    def __init__(self) -> None:
        super().__init__()
        self._before_tools = self._latest = 0

    def note(self, update: Json) -> None:
        super().note(update)
        kind, used = update.get("sessionUpdate"), update.get("used")
        if kind == "usage_update" and isinstance(used, int):
            self._latest = used
        elif kind in _TOOL_UPDATES:
            self._before_tools, self._latest = self._before_tools + self._latest, 0

    def has_failed(self, answer: Json) -> bool:
        has_counts = self._before_tools + self._latest > 0
        is_uncounted = has_counts and dig(answer, "usage", "totalTokens") == self._before_tools
        return is_uncounted or super().has_failed(answer)


def _is_retry(update: Json) -> bool:
    is_thought = update.get("sessionUpdate") == "agent_thought_chunk"
    return is_thought and dig(update, "_meta", "retry") is True


VENDOR = Vendor(
    command=("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    # In a folder that it does not trust, it drops the mail server without a word.
    variables={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    mode="default",
    joining=Joining.NEVER,  # a second prompt cancels the first
    titles_are_commands=True,
    is_mail_tool=_is_mail_tool,
    new_answer_check=_TokenCheck,
)
