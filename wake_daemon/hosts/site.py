"""Where a seat's agent works, and how the programs that it starts find its mailbox."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wake_daemon.core.fields import Json
from wake_daemon.runtime.program import own_command

# The name under which an agent knows our MCP server. Hosts build their tools' names from it.
MAIL_SERVER = "mail"


@dataclass(frozen=True, slots=True)
class ConnectOptions:
    """The options of `connect` that say where in its host an agent is, and what it may do."""

    target: str | None = None
    server: str | None = None
    command: Sequence[str] = ()
    subjects: bool = False
    run: bool = False  # we start the agent, and speak the Agent Client Protocol to it
    allow: Sequence[str] = ()  # the kinds of tool that such an agent may use unasked


@dataclass(frozen=True, slots=True)
class Site:
    """One seat on this machine: all that its hooks and its mail server must be told."""

    seat: str
    folder: Path  # the agent's project
    graph: Path | None  # None for a route that was imported from another machine
    receiver_dir: Path
    earlier: Json = field(default_factory=dict)  # the settings of the route that is being replaced
    team_folder: Path | None = None


def mail_server_command(seat: str, team_folder: Path | None) -> list[str]:
    return [*own_command(), "mcp", "--as", seat, *(["--tools", "core"] if team_folder else [])]


def mail_server_variables(seat: str, graph: Path, team_folder: Path | None) -> dict[str, str]:
    """Some hosts pass none of their own variables to a server, so these are always spelled out."""
    team = {"WAKE_STATE_DIR": str(team_folder)} if team_folder else {}
    return {"WAKE_AGENT_IDENTITY": seat, "WAKE_GRAPH_DB": str(graph), **team}
