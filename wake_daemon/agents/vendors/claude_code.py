"""Claude Code, run by us through its ACP adapter."""

from wake_daemon.agents.mail_server import MAIL_SERVER, MAIL_TOOLS
from wake_daemon.agents.vendors.base import Joining, Vendor
from wake_daemon.fields import Json, dig
from wake_daemon.times import MINUTE

_MAIL_TOOL_NAMES = tuple(f"mcp__{MAIL_SERVER}__{tool}" for tool in MAIL_TOOLS)


def _is_mail_tool(call: Json) -> bool:
    return dig(call, "_meta", "claudeCode", "toolName") in _MAIL_TOOL_NAMES


def _own_turn_failed(notice: Json) -> bool:
    """A turn of its own has no prompt to fail, so only the SDK's result tells of a limit."""
    is_own = dig(notice, "message", "origin", "kind") != "human"
    return is_own and dig(notice, "message", "is_error") is True


def _ends_own_turn(update: Json) -> bool:
    is_usage = update.get("sessionUpdate") == "usage_update"
    return is_usage and dig(update, "_meta", "_claude/origin") is not None


VENDOR = Vendor(
    command=("claude-agent-acp",),
    install="npm install -g @agentclientprotocol/claude-agent-acp@0.101.0",
    variables={"ENABLE_TOOL_SEARCH": "false"},  # or the mail tools must first be searched for
    session_meta={"claudeCode": {"emitRawSDKMessages": [{"type": "result"}]}},
    mode="default",  # it starts in `auto`, where a model decides in our place
    joining=Joining.PROMPT,  # steering would abort the running model call
    expands_variables=True,  # and puts the headers in a command line, which other users can read
    is_mail_tool=_is_mail_tool,
    notices=("_claude/sdkMessage",),
    reports_model_error=_own_turn_failed,
    own_turn_silence=2 * MINUTE,  # it goes on by itself when a background command ends
    ends_own_turn=_ends_own_turn,
)
