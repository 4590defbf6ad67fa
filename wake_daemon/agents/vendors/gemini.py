"""Gemini CLI, run by us."""

from wake_daemon.agents.mail_server import MAIL_SERVER, MAIL_TOOLS
from wake_daemon.agents.vendors.base import Joining, Vendor
from wake_daemon.fields import Json, dig


def _is_mail_tool(call: Json) -> bool:
    tool = dig(call, "_meta", "gemini-cli", "mcp")
    return dig(tool, "server_name") == MAIL_SERVER and dig(tool, "tool_name") in MAIL_TOOLS


VENDOR = Vendor(
    command=("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    # In a folder that it does not trust, it drops the mail server without a word.
    variables={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    mode="default",
    joining=Joining.NEVER,  # a second prompt cancels the first
    is_mail_tool=_is_mail_tool,
)
