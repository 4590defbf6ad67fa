"""Codex: a command gives the wake text to one of its threads."""

from pathlib import Path

from wake_daemon.core.fields import Json
from wake_daemon.hosts.base import ConnectOptions, Host
from wake_daemon.hosts.exec import PLACEHOLDER, ExecAdapter

# `resume` serves a closed thread and fails on an open one; `queue` serves only an open one.
_SCRIPT = (
    'codex exec resume --skip-git-repo-check "$1" "$2" </dev/null'
    ' || codex queue --thread "$1" --message "$2"'
)


def _settings(options: ConnectOptions) -> Json:
    command = ["sh", "-c", _SCRIPT, "sh", options.target, PLACEHOLDER]
    return {"command": command, "cwd": str(Path.cwd())}


HOST = Host(ExecAdapter, target="thread id", settings=_settings)
