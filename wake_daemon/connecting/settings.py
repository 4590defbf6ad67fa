"""From the options of `connect` to a route's settings in the manifest."""

from dataclasses import replace

from wake_daemon.connecting.choices import Choices
from wake_daemon.core.fields import Json
from wake_daemon.errors import Refused
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.registry import host_for
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.receiver.manifest import read_route

# No option sets these, or none that must be given each time, so connecting again keeps them.
KEPT_SETTINGS = ("attemptTimeoutMs", "graceMs", "password", "token")


class MissingSetting(Refused):
    """The options are right, and something that must come from the environment is not there."""


def route_settings(choices: Choices, site: Site, old_entry: Json | None) -> Json:
    """The host's part of a manifest entry. Refuses whatever the receiver would not accept."""
    options = choices.options
    host = host_for(choices.host, run=options.run)
    _check_options(choices.host + " --run" * options.run, host, options)
    common = {"includeSubject": options.subjects or None, "graph": site.graph and str(site.graph)}
    if old_entry:
        earlier = old_entry["harnessTargetMetadata"] | old_entry.get("adapterConfig", {})
        site = replace(site, earlier=earlier)
    given = host.settings(options, site) | common
    config = {setting: value for setting, value in given.items() if value is not None}
    metadata = {setting: config.pop(setting) for setting in host.metadata_settings}
    settings = {
        "harnessTargetMetadata": {"adapter": host.adapter.name} | metadata,
        "adapterConfig": kept_settings(old_entry, host.adapter.name) | config,
    }
    for setting, remedy in host.required_settings.items():
        if setting not in settings["adapterConfig"]:
            raise MissingSetting(remedy)
    try:
        read_route(settings | {"agentIdentity": "-", "signingKey": "-"})
    except ValueError as error:
        raise Refused(f"Cannot connect to {choices.host}: {error}") from None
    return settings


def kept_settings(old_entry: Json | None, adapter: str) -> Json:
    if old_entry is None or old_entry["harnessTargetMetadata"]["adapter"] != adapter:
        return {}
    config = old_entry.get("adapterConfig", {})
    return {setting: config[setting] for setting in KEPT_SETTINGS if setting in config}


def _check_options(name: str, host: Host, options: ConnectOptions) -> None:
    if host.target and not host.target_is_optional and not options.target:
        raise Refused(f"--host {name} needs --target, the agent's {host.target}")
    if options.server and not host.takes_server:
        raise Refused(f"--host {name} takes no --server")
    if options.target and not host.target:
        raise Refused(f"--host {name} takes no --target")
    if options.allow and not host.takes_allow:
        raise Refused("--allow is for an agent that we run: use --run, or --host acp")
    if host.needs_command and not options.command:
        raise Refused(f"--host {name} needs a command after --")
    if options.command and not (host.needs_command or host.takes_command):
        raise Refused("A command after -- goes with --host exec or acp, or with --run")
