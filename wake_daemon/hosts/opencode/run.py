"""opencode, run by us."""

from wake_daemon.core.fields import compact
from wake_daemon.hosts.acp.adapter import run_host
from wake_daemon.hosts.acp.mail import MAIL_TOOLS
from wake_daemon.hosts.acp.quirks import Joining, Quirks
from wake_daemon.hosts.site import MAIL_SERVER

# By default opencode asks for nothing. These rules are merged key by key into the user's, so the
# tools that act are named one by one: a user's own rule for one of them would beat our "*".
# A request names its tool only in a title, which for some tools is the model's text. So the mail
# tools are allowed here, and no request is ever taken to be for one.
_PERMISSIONS = {
    **dict.fromkeys(("*", "bash", "edit", "webfetch", "websearch", "external_directory"), "ask"),
    "todowrite": "allow",  # its own list of steps
    **{f"{MAIL_SERVER}_{tool}": "allow" for tool in MAIL_TOOLS},
}

QUIRKS = Quirks(
    command=("opencode", "acp"),
    install="npm install -g opencode-ai",
    variables={"OPENCODE_PERMISSION": compact(_PERMISSIONS)},
    joining=Joining.PROMPT,
)

HOST = run_host("opencode")
