"""From the options of `connect` to a route's settings in the manifest."""

from wake_daemon.core.fields import Json
from wake_daemon.errors import Refused
from wake_daemon.hosts.base import ConnectOptions, Host
from wake_daemon.hosts.registry import HOST_NAMES, load_host
from wake_daemon.mailbox.limits import check_choice
from wake_daemon.receiver.manifest import read_route


def route_settings(host_name: str, options: ConnectOptions) -> Json:
    """The host's part of a manifest entry. Refuses whatever the receiver would not accept."""
    name = check_choice("host", host_name, HOST_NAMES)
    host = load_host(name)
    _check_options(name, host, options)
    given = host.settings(options) | {"includeSubject": options.subjects or None}
    config = {setting: value for setting, value in given.items() if value is not None}
    metadata = {setting: config.pop(setting) for setting in host.metadata_settings}
    settings = {
        "harnessTargetMetadata": {"adapter": host.adapter.name} | metadata,
        "adapterConfig": config,
    }
    try:
        read_route(settings | {"agentIdentity": "-", "signingKey": "-"})
    except ValueError as error:
        raise Refused(f"Cannot connect to {host_name}: {error}") from None
    return settings


def _check_options(name: str, host: Host, options: ConnectOptions) -> None:
    if host.target and not host.target_is_optional and not options.target:
        raise Refused(f"--host {name} needs --target, the agent's {host.target}")
    if options.server and not host.takes_server:
        raise Refused(f"--host {name} takes no --server")
    if options.target and not host.target:
        raise Refused(f"--host {name} takes no --target")
    if bool(options.command) != host.needs_command:
        raise Refused("A command after -- goes with --host exec, which needs one")
