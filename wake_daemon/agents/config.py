"""All that decides how a seat's agent is started."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.agents.mail_server import mail_server_variables
from wake_daemon.agents.vendors.base import Vendor
from wake_daemon.agents.vendors.registry import vendor_of


@dataclass(frozen=True, slots=True)
class AgentConfig:
    """A route's agent."""

    seat: str
    graph: Path | None
    host: str | None  # whose quirks it has
    command: tuple[str, ...]
    folder: Path
    allow: frozenset[str]

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.host)

    def environment(self, team_folder: Path | None) -> dict[str, str]:
        own = mail_server_variables(self.seat, self.graph, team_folder) if self.graph else {}
        return {**os.environ, **self.vendor.variables, **own, "WAKE_AGENT_IDENTITY": self.seat}

    def obstacle(self) -> str | None:
        """Why the command cannot be started, if that can be told without trying."""
        program = self.command[0]
        if not self.folder.is_dir():
            return f"the agent's folder {self.folder} does not exist"
        if shutil.which(self.folder / program if os.sep in program else program):
            return None
        is_hosts_own = self.vendor.command[:1] == (program,)
        remedy = f"; install it with: {self.vendor.install}" if is_hosts_own else ""
        return f"the command {program} is not found{remedy}"
