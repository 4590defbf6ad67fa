"""The adapters that give a wake to an agent which the supervisor runs."""

from abc import abstractmethod
from pathlib import Path

from pydantic import Field, field_validator, model_validator

from wake_daemon.agents.config import AgentConfig, Launch
from wake_daemon.agents.supervisor import Supervisor
from wake_daemon.config.arguments import CommandArguments, PathArgument
from wake_daemon.config.teams import RUNNABLE, TEAM_FILE, read_allow
from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json
from wake_daemon.hosts.base import Adapter, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.times import SECOND


class SupervisedAdapter(Adapter):
    """Each wake is a prompt, and the seat is busy until the agent has ended its turn."""

    @abstractmethod
    def config_for(self, seat: str, supervisor: Supervisor) -> AgentConfig | None: ...

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        config = self.config_for(wake.seat, resources.agents)
        if config is None:
            raise HandoverFailed(f"only `wake-daemon up` runs the agents of a {TEAM_FILE}")
        # Shorter than the attempt's timeout, so that a slow start counts as busy and not as failed.
        patience = 0.8 * self.attempt_timeout_ms / SECOND
        await resources.agents.hand_over(
            config, wake.text, is_urgent=wake.is_urgent, patience=patience
        )


class TeamAdapter(SupervisedAdapter):
    """The route of a seat in a team's file. It has no settings, as `up` gives them directly."""

    name = "team"

    def config_for(self, seat: str, supervisor: Supervisor) -> AgentConfig | None:
        return supervisor.team.get(seat)


class AcpAdapter(SupervisedAdapter):
    """The route that `connect --run` makes, whose settings describe the agent."""

    name = "acp"

    agent: str | None = None  # the known program that it is
    command: CommandArguments = Field(default_factory=list)  # if empty, that program's own
    cwd: PathArgument | None = None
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
        return sorted(read_allow(allow))

    @model_validator(mode="after")
    def _has_a_command(self) -> "AcpAdapter":
        if not self.command and not self.agent:
            raise ValueError("expected a command, or a known agent")
        return self

    def config_for(self, seat: str, supervisor: Supervisor | None = None) -> AgentConfig:
        launch = Launch(self.agent, tuple(self.command), Path(self.cwd or ".").absolute())
        return AgentConfig(seat, self.graph, launch, frozenset(self.allow))

    def problems(self) -> list[str]:
        return self.config_for(seat="").problems()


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
