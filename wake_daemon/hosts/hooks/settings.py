"""The parts of a host's configuration that Claude Code, Codex and Gemini CLI spell alike."""

import shlex

from wake_daemon.core.fields import Json
from wake_daemon.hosts.site import Site, mail_server_command, mail_server_variables
from wake_daemon.runtime.program import own_command


def hook(site: Site, host: str, *flags: str, **options: object) -> Json:
    """A group of one hook. Its arguments say everything, since its variables may be another's."""
    command = [*own_command(), "hook", site.seat, *flags, "--host", host]
    command += ["--graph", str(site.graph), "--receiver-dir", str(site.receiver_dir)]
    return {"hooks": [{"type": "command", "command": shlex.join(command), **options}]}


def mail_server(site: Site) -> Json:
    program, *arguments = mail_server_command(site.seat, site.team_folder)
    variables = mail_server_variables(site.seat, site.graph, site.team_folder) if site.graph else {}
    return {"command": program, "args": arguments, "env": variables}
