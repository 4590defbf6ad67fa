"""Gemini CLI, run by us."""

from wake_daemon.core.fields import Json
from wake_daemon.hosts.acp.adapter import run_host
from wake_daemon.hosts.acp.mail import MAIL_TOOLS
from wake_daemon.hosts.acp.quirks import Joining, Quirks, dig
from wake_daemon.hosts.site import MAIL_SERVER


def _is_mail_tool(call: Json) -> bool:
    tool = dig(call, "_meta", "gemini-cli", "mcp")
    return dig(tool, "server_name") == MAIL_SERVER and dig(tool, "tool_name") in MAIL_TOOLS


QUIRKS = Quirks(
    command=("gemini", "--acp"),
    install="npm install -g @google/gemini-cli",
    # In a folder that it does not trust, it drops the mail server without a word.
    variables={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    mode="default",
    joining=Joining.NEVER,  # a second prompt cancels the first
    is_mail_tool=_is_mail_tool,
)

HOST = run_host("gemini")
