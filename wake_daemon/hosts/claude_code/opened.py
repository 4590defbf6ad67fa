"""Claude Code: its hooks run `wake-daemon wait` while it is idle, and cancel it while it works."""

import shlex

from wake_daemon.core.fields import Json
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.edits import Edit, JsonEdit
from wake_daemon.hosts.site import Site
from wake_daemon.hosts.wait import WaitAdapter
from wake_daemon.runtime.program import own_command

_HOOK_TIMEOUT_SECONDS = 14 * 86_400  # Claude Code ends a hook after 600 s unless told otherwise


def _hook_settings(seat: str) -> Json:
    def hook(flag: str, **options: object) -> Json:
        command = shlex.join([*own_command(), "wait", seat, flag])
        return {"hooks": [{"type": "command", "command": command, **options}]}

    wait = hook("--hook", asyncRewake=True, timeout=_HOOK_TIMEOUT_SECONDS)
    return {
        "hooks": {
            # `compact` is left out: it can come in the middle of a turn, when the seat is busy.
            "SessionStart": [{"matcher": "startup|resume|clear"} | wait],
            "Stop": [wait],
            "StopFailure": [wait],
            "UserPromptSubmit": [hook("--cancel")],
            "SessionEnd": [hook("--cancel")],
        }
    }


def _files(site: Site) -> list[Edit]:
    return [JsonEdit(site.folder / ".claude/settings.local.json", _hook_settings(site.seat))]


HOST = Host(WaitAdapter, files=_files)
