"""For each agent host: the adapter settings that it takes, and what its user must still do."""

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.core.fields import Json
from wake_daemon.errors import Refused
from wake_daemon.mailbox.limits import check_choice
from wake_daemon.receiver.manifest import HostRoute
from wake_daemon.runtime.program import own_command

_ADAPTER_OF = {
    "tmux": "tmux",
    "claude-code": "wait",
    "codex": "exec",
    "opencode": "opencode-server",
    "openclaw": "openclaw",
    "exec": "exec",
    "wait": "wait",
    "print": "print",
}
_TARGET_OF = {"tmux": "session or pane", "codex": "thread id", "opencode": "session id"}
_WITH_SERVER = ("tmux", "opencode", "openclaw")

# `resume` serves a closed thread and fails on an open one; `queue` serves only an open one.
_CODEX = (
    'codex exec resume --skip-git-repo-check "$1" "$2" </dev/null'
    ' || codex queue --thread "$1" --message "$2"'
)

_HOOK_TIMEOUT_SECONDS = 14 * 86_400  # Claude Code ends a hook after 600 s unless told otherwise


@dataclass(frozen=True, slots=True)
class Recipe:
    host: str
    target: str | None = None
    server: str | None = None  # a tmux socket, or the URL of opencode or OpenClaw
    command: Sequence[str] = ()
    subjects: bool = False

    def settings(self) -> tuple[Json, Json]:
        """A manifest route's `harnessTargetMetadata` and `adapterConfig`."""
        host = check_choice("host", self.host, _ADAPTER_OF)
        if host in _TARGET_OF and not self.target:
            raise Refused(f"--host {host} needs --target, the agent's {_TARGET_OF[host]}")
        if (self.target and host not in (*_TARGET_OF, "openclaw")) or (
            self.server and host not in _WITH_SERVER
        ):
            raise Refused(f"--host {host} takes no {'--server' if self.server else '--target'}")
        if bool(self.command) != (host == "exec"):
            raise Refused("A command after -- goes with --host exec, which needs one")
        metadata: Json = {"adapter": _ADAPTER_OF[host]}
        if host == "tmux":
            metadata["tmuxSession"] = self.target
        config = self._config(host) | {"includeSubject": self.subjects or None}
        return metadata, {name: value for name, value in config.items() if value is not None}

    def _config(self, host: str) -> Json:
        match host:
            case "tmux":
                return {"tmuxSocket": self.server and str(Path(self.server).absolute())}
            case "codex":
                return {
                    "command": ["sh", "-c", _CODEX, "sh", self.target, "{text}"],
                    "cwd": str(Path.cwd()),
                }
            case "exec":
                return {"command": list(self.command), "cwd": str(Path.cwd())}
            case "opencode":
                password = os.environ.get("OPENCODE_SERVER_PASSWORD") or None
                return {"baseUrl": self.server, "sessionId": self.target, "password": password}
            case "openclaw":
                if not (token := os.environ.get("OPENCLAW_HOOKS_TOKEN")):
                    raise Refused("Put OpenClaw's hooks.token in the variable OPENCLAW_HOOKS_TOKEN")
                return {"baseUrl": self.server, "agentId": self.target, "token": token}
        return {}


def still_needed(route: HostRoute) -> list[str]:
    match route.adapter.name:
        case "wait":
            return [
                f"The seat is woken only while `wake-daemon wait {route.seat}` runs.",
                "For Claude Code, merge this into its project's .claude/settings.local.json:",
                *json.dumps(claude_code_hooks(route.seat), indent=2).splitlines(),
            ]
        case "tmux":
            return ["Start the agent in that pane. A pane that shows a shell is never typed into."]
        case "opencode-server":
            return ["Keep opencode running on that address, as with `opencode --port 4096`."]
        case "openclaw":
            return ["In OpenClaw's configuration, set hooks.enabled to true."]
    return []


def claude_code_hooks(seat: str) -> Json:
    def hook(flag: str, **options: object) -> Json:
        command = shlex.join([*own_command(), "wait", seat, flag])
        return {"hooks": [{"type": "command", "command": command, **options}]}

    wait = hook("--hook", asyncRewake=True, timeout=_HOOK_TIMEOUT_SECONDS)
    return {
        "hooks": {
            # Not `compact`, which can come in the middle of a turn.
            "SessionStart": [{"matcher": "startup|resume|clear"} | wait],
            "Stop": [wait],
            "StopFailure": [wait],
            "UserPromptSubmit": [hook("--cancel")],
            "SessionEnd": [hook("--cancel")],
        }
    }
