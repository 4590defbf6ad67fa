"""Codex, run by us through its ACP adapter."""

import os

from wake_daemon.agents.mail_server import MAIL_SERVER, MAIL_TOOLS
from wake_daemon.agents.vendors.base import Joining, Vendor
from wake_daemon.fields import Json, compact, dig
from wake_daemon.times import MINUTE

# In `agent`, its starting mode, a model decides in our place. In `workspace-write` it edits the
# project and runs commands there unasked.
_MODE = "read-only"

# Under most models Codex offers no tool directly, and the model must look each up from a script.
_CONFIG = {"features": {"code_mode": {"direct_only_tool_namespaces": [f"mcp__{MAIL_SERVER}"]}}}


def _is_mail_tool(call: Json) -> bool:
    # In any other call `rawInput` is the model's, so it counts only beside Codex's own mark.
    return (
        dig(call, "_meta", "is_mcp_tool_call") is True
        and dig(call, "rawInput", "server") == MAIL_SERVER
        and dig(call, "rawInput", "tool") in MAIL_TOOLS
    )


def _thread_status(update: Json) -> object:
    return dig(update, "_meta", "codex", "threadStatus", "type")


VENDOR = Vendor(
    command=("codex-acp",),
    install="npm install -g @agentclientprotocol/codex-acp",
    variables={
        "INITIAL_AGENT_MODE": _MODE,
        # A user's own value may hold their model and provider, so it is never replaced.
        "CODEX_CONFIG": os.environ.get("CODEX_CONFIG") or compact(_CONFIG),
    },
    session_meta={"mcpStartupAwaitTimeoutMs": 20_000},  # or the first turn has no mail tools
    mode=_MODE,
    joining=Joining.STEERING,
    is_mail_tool=_is_mail_tool,
    reports_model_error=lambda update: _thread_status(update) == "systemError",
    own_turn_silence=MINUTE,
    ends_own_turn=lambda update: _thread_status(update) == "idle",
)
