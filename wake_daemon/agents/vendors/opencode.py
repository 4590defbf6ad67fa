"""opencode, run by us."""

import os

from wake_daemon.agents.mail_server import MAIL_SERVER, MAIL_TOOLS
from wake_daemon.agents.vendors.base import Joining, Vendor
from wake_daemon.fields import compact

# By default opencode asks for nothing. These rules are merged key by key into the user's, so the
# tools that act are named one by one: a user's own rule for one of them would beat our "*".
# A request names its tool only in a title, which for some tools is the model's text. So the mail
# tools are allowed here, and no request is ever taken to be for one.
_PERMISSIONS = {
    **dict.fromkeys(("*", "bash", "edit", "webfetch", "websearch", "external_directory"), "ask"),
    "task": "deny",  # a subagent's requests never reach us, so its turn would wait for ever
    "todowrite": "allow",  # its own list of steps
    **{f"{MAIL_SERVER}_{tool}": "allow" for tool in MAIL_TOOLS},
}

# Without this a refusal ends the turn as if all were done, and mail that was read gets no answer.
_CONFIG = {"experimental": {"continue_loop_on_deny": True}}

VENDOR = Vendor(
    command=("opencode", "acp"),
    install="npm install -g opencode-ai",
    variables={
        "OPENCODE_PERMISSION": compact(_PERMISSIONS),
        # A user's own value may hold their model and provider, so it is never replaced.
        "OPENCODE_CONFIG_CONTENT": os.environ.get("OPENCODE_CONFIG_CONTENT") or compact(_CONFIG),
    },
    joining=Joining.PROMPT,
)
