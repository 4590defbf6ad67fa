"""What a route was connected with. It is kept in its manifest entry, for the next `connect`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wake_daemon.connecting.config_edits import Written
from wake_daemon.core.fields import Json, mapping, strings
from wake_daemon.errors import Refused
from wake_daemon.hosts.registry import HOST_NAMES, load_host
from wake_daemon.hosts.site import ConnectOptions
from wake_daemon.mailbox.limits import check_choice

FIELD = "connectedWith"


@dataclass(frozen=True, slots=True)
class Choices:
    """A host, its options and its folder, and what was written into its files."""

    host: str
    options: ConnectOptions
    folder: Path
    written: Sequence[Written] = ()

    def as_json(self) -> Json:
        options = self.options
        return {
            "host": self.host,
            "target": options.target,
            "server": options.server,
            "command": list(options.command),
            "run": options.run,
            "folder": str(self.folder),
            "written": [
                {"path": each.path, "added": each.added, "created": each.created}
                for each in self.written
            ],
        }


def read_choices(entry: Json) -> Choices | None:
    """None for an entry that an earlier release or a person wrote."""
    stored = mapping(entry.get(FIELD))
    if stored.get("host") not in HOST_NAMES:
        return None
    options = ConnectOptions(
        target=stored.get("target"),
        server=stored.get("server"),
        command=strings(stored.get("command")),
        run=bool(stored.get("run")),
    )
    written = [Written(e["path"], e["added"], e["created"]) for e in stored.get("written", ())]
    return Choices(stored["host"], options, Path(stored.get("folder", ".")), written)


def choose(
    host: str | None, given: ConnectOptions, run: bool | None, old_entry: Json | None, here: Path
) -> Choices:
    """What was given, and for what was left out, what the same host was last connected with.

    `--allow` and `--subjects` widen what an agent may do or see, so they are never kept.
    """
    name = host and check_choice("host", host, HOST_NAMES)
    old = old_entry and (read_choices(old_entry) or _guess(old_entry, name, here))
    written = old.written if old else ()
    if not old or (name and name != old.host):
        if not name:
            raise Refused("Say with --host which program the agent lives in")
        return Choices(name, replace(given, run=bool(run)), here, written)
    if run is None:
        run = old.options.run and not given.target  # a target is an agent that a person has open
    kept = old.options if run == old.options.run else ConnectOptions()
    options = replace(
        given,
        target=given.target or kept.target,
        server=given.server or kept.server,
        command=given.command or kept.command,
        run=run,
    )
    return Choices(old.host, options, here if name else old.folder, written)


def _guess(entry: Json, host: str | None, here: Path) -> Choices | None:
    """The options behind an entry that does not list them, from the names of its settings."""
    settings = entry["harnessTargetMetadata"] | entry.get("adapterConfig", {})
    fitting = [each for each in HOST_NAMES if load_host(each).adapter.name == settings["adapter"]]
    if not fitting or (host and host not in fitting):
        return None
    name = host or fitting[-1]
    options = ConnectOptions(
        target=settings.get("tmuxSession") or settings.get("sessionId") or settings.get("agentId"),
        server=settings.get("tmuxSocket") or settings.get("baseUrl"),
        command=settings.get("command", ()) if load_host(name).needs_command else (),
    )
    return Choices(name, options, Path(settings.get("cwd") or here))
