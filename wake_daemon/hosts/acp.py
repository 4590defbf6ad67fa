"""`acp`: the receiver starts the agent, and each wake is a prompt."""

from pathlib import Path

from pydantic import Field, field_validator, model_validator

from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.permissions import ALL, KINDS
from wake_daemon.agents.vendors.registry import vendor_of
from wake_daemon.config.teams import RUNNABLE
from wake_daemon.fields import Json
from wake_daemon.hosts.base import Adapter, Argument, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.times import SECOND


class AcpAdapter(Adapter):
    """Gives each wake to an agent that the receiver runs. The seat is busy during its turn."""

    name = "acp"

    agent: str | None = None  # the host whose quirks it has
    command: list[Argument] = Field(default_factory=list)  # if empty, that host's own
    cwd: Argument | None = None
    allow: list[str] = Field(default_factory=list)

    @field_validator("agent")
    @classmethod
    def _agent_is_known(cls, agent: str | None) -> str | None:
        if agent is not None and agent not in RUNNABLE:
            raise ValueError(f"expected one of {', '.join(RUNNABLE)}")
        return agent

    @field_validator("allow")
    @classmethod
    def _kinds_are_known(cls, allow: list[str]) -> list[str]:
        if not set(allow) <= {*KINDS, ALL}:
            raise ValueError(f"expected {', '.join(KINDS)} or {ALL}")
        return allow

    @model_validator(mode="after")
    def _has_a_command(self) -> "AcpAdapter":
        if not self.command and not self.agent:
            raise ValueError("expected a command, or a known agent")
        return self

    def launch(self, seat: str) -> AgentConfig:
        command = tuple(self.command) or vendor_of(self.agent).command
        folder = Path(self.cwd or ".").absolute()
        return AgentConfig(seat, self.graph, self.agent, command, folder, frozenset(self.allow))

    def problems(self) -> list[str]:
        obstacle = self.launch(seat="").obstacle()
        return [obstacle[0].upper() + obstacle[1:]] if obstacle else []

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        # Shorter than the attempt's timeout, so that a slow start is `Busy` and not a failure.
        patience = 0.8 * self.attempt_timeout_ms / SECOND
        await resources.agents.hand_over(self.launch(wake.seat), wake, patience)


def run_host(agent: str | None) -> Host:
    """The `Host` that runs a known agent or, for None, the command that the user gives."""

    def settings(options: ConnectOptions, site: Site) -> Json:
        kinds = {kind.strip() for each in options.allow for kind in each.split(",")}
        return {
            "agent": agent,
            "command": list(options.command) or None,
            "cwd": str(site.folder),
            "allow": sorted(kinds) or None,
        }

    return Host(
        AcpAdapter, needs_command=not agent, takes_command=True, takes_allow=True, settings=settings
    )


HOST = run_host(None)
