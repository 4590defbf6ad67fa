"""Planning the edits of a host's files around the servers and hooks that are already in them."""

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wake_daemon.agents.mail_server import MAIL_SERVER
from wake_daemon.errors import Refused
from wake_daemon.fields import Json, dig, mapping, strings
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.connect.host_files import Written, forget
from wake_daemon.hosts.settings_files import read_settings
from wake_daemon.hosts.site import Edit, JsonEdit, Site

# It has no `_` or `-`, since hosts split and rewrite the names of tools at those.
_OTHER_NAME = "wakemail"

_PROGRAMS = ("wake-daemon", "wake_daemon")


class _Use(NamedTuple):
    """A command of wake-daemon's in a host's settings. What it does not name is None."""

    seat: str | None
    graph: str | None

    def is_for_another(self, site: Site) -> bool:
        """Another graph may have a seat of the same name."""
        if self.seat and self.seat.lstrip("@").casefold() != site.seat[1:].casefold():
            return True
        return bool(
            self.graph and site.graph and Path(self.graph).resolve() != site.graph.resolve()
        )


def plan_edits(host: Host, site: Site, written: Sequence[Written]) -> Sequence[Edit]:
    """The seat's edits, with its mail server under a name that no server of the user's has.

    It refuses if the host would then serve two seats. What this route has `written` does not
    count, since the edits replace it.
    """
    files = host.reads(site.folder.resolve())
    targets = {edit.path.resolve() for edit in host.files(site, MAIL_SERVER)}
    for path in (each for each in files.user if each.resolve() in targets):
        raise Refused(
            f"{path} serves all your projects, so each of them would act as {site.seat}."
            f" Connect {site.seat} from a project's folder"
        )
    taken, own = set[str](), set[str]()
    for path in (*files.user, *files.project):
        settings = read_settings(path)
        for each in (each for each in written if Path(each.path).resolve() == path.resolve()):
            forget(settings, each)
        for hook in _hooks(settings.get("hooks")):
            _check_same_seat(hook, site, f"{path} has the hooks")
        for name, server in _servers(settings, site.folder):
            use = _mail_server(server)
            if use is None:
                taken.add(name)
            elif path.resolve() in targets:  # one in an outer file gives way to the folder's own
                _check_same_seat(use, site, f"{path} has the mail server")
                own.add(name)
    free = (name for name in _names() if not any(_covers(name, each) for each in taken))
    first, second = next(free), next(free)
    # A server that was pasted in under the second name is not to be added again under the first.
    return host.files(site, second if second in own else first)


def hooks_reach(host: Host, site: Site, folder: Path) -> bool:
    """Whether a copy of the host that starts in `folder` would run this seat's hooks."""
    read = {path.resolve() for path in host.reads(folder.resolve()).project}
    return any(
        isinstance(edit, JsonEdit) and "hooks" in edit.additions and edit.path.resolve() in read
        for edit in host.files(site, MAIL_SERVER)
    )


def _names() -> Iterator[str]:
    yield from (MAIL_SERVER, _OTHER_NAME)
    yield from (f"{_OTHER_NAME}{number}" for number in itertools.count(2))


def _covers(name: str, server: str) -> bool:
    """Tools are approved by their prefix, so `mail_*` would approve those of `mail_archive` too."""
    return re.split(r"[^a-z0-9-]", server.lower())[0] == name


def _check_same_seat(use: _Use, site: Site, found: str) -> None:
    if use.is_for_another(site):
        graph = f" (graph {use.graph})" if use.graph else ""
        raise Refused(
            f"{found} of {use.seat or 'a seat'}{graph}, and an agent can have only one seat."
            " Disconnect that seat or delete its entries there, or connect"
            f" {site.seat} from a folder of its own"
        )


def _servers(settings: Json, folder: Path) -> Iterator[tuple[str, Json]]:
    """The MCP servers in any host's format. Claude Code also keeps some under a project's path."""
    tables = [settings.get(key) for key in ("mcpServers", "mcp_servers", "mcp")]
    tables.append(dig(settings, "mcp", "servers"))
    for project in (folder.resolve(), *folder.resolve().parents):
        tables.append(dig(settings, "projects", str(project), "mcpServers"))
    for table in tables:
        yield from ((name, mapping(server)) for name, server in mapping(table).items())


def _mail_server(server: Json) -> _Use | None:
    """None for a server that is not `wake-daemon mcp`."""
    command = server.get("command")
    words = [command] if isinstance(command, str) else list(strings(command))
    arguments = _arguments_of("mcp", [*words, *strings(server.get("args"))])
    if arguments is None:
        return None
    variables = mapping(server.get("env") or server.get("environment"))
    seat, graph = (
        str(variables.get(name, "")) for name in ("WAKE_AGENT_IDENTITY", "WAKE_GRAPH_DB")
    )
    return _Use(_option("--as", arguments) or seat or None, graph or None)


def _hooks(value: object) -> Iterator[_Use]:
    """Each `wake-daemon hook` at any depth of a host's table of hooks."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _hooks(each)
    elif isinstance(value, str):
        try:
            arguments = _arguments_of("hook", shlex.split(value))
        except ValueError:
            return  # no shell would run it either
        if arguments is not None:
            # The seat is the first word that is neither an option nor an option's value.
            seats = (
                word
                for before, word in itertools.pairwise(["--wait", *arguments])
                if re.match(r"@?\w[\w.-]*$", word) and (before == "--wait" or before[:2] != "--")
            )
            yield _Use(next(seats, None), _option("--graph", arguments))


def _arguments_of(verb: str, words: list[str]) -> list[str] | None:
    """What follows `wake-daemon VERB`, with `--name=value` as two words."""
    for index, (program, word) in enumerate(itertools.pairwise(words)):
        if Path(program).name in _PROGRAMS and word == verb:
            rest = words[index + 2 :]
            return [part for each in rest for part in each.split("=", each.startswith("--"))]
    return None


def _option(name: str, arguments: list[str]) -> str | None:
    return dict(itertools.pairwise(arguments)).get(name)
