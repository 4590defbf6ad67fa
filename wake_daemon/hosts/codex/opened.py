"""Codex: a command gives the wake text to one of its threads."""

from wake_daemon.core.fields import Json
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.exec import PLACEHOLDER, ExecAdapter
from wake_daemon.hosts.site import ConnectOptions, Site

# `resume` serves a closed thread and fails on an open one; `queue` serves only an open one.
_SCRIPT = (
    'codex exec resume --skip-git-repo-check "$1" "$2" </dev/null'
    ' || codex queue --thread "$1" --message "$2"'
)


def _settings(options: ConnectOptions, site: Site) -> Json:
    command = ["sh", "-c", _SCRIPT, "sh", options.target, PLACEHOLDER]
    return {"command": command, "cwd": str(site.folder)}


HOST = Host(ExecAdapter, target="thread id", settings=_settings)
