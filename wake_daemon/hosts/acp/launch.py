"""All that decides how a seat's agent is started."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.hosts.acp.quirks import Quirks, quirks_of
from wake_daemon.hosts.site import mail_server_variables


@dataclass(frozen=True, slots=True)
class Launch:
    """A route's agent. When a route gives another `Launch` than before, its agent is stopped."""

    seat: str
    graph: Path | None
    host: str | None  # whose quirks it has
    command: tuple[str, ...]
    folder: Path
    allow: frozenset[str]

    @property
    def quirks(self) -> Quirks:
        return quirks_of(self.host)

    def environment(self, team_folder: Path | None) -> dict[str, str]:
        own = mail_server_variables(self.seat, self.graph, team_folder) if self.graph else {}
        return {**os.environ, **self.quirks.variables, **own, "WAKE_AGENT_IDENTITY": self.seat}

    def obstacle(self) -> str | None:
        """Why the command cannot be started, if that can be told without trying."""
        program = self.command[0]
        if not self.folder.is_dir():
            return f"the agent's folder {self.folder} does not exist"
        if shutil.which(self.folder / program if os.sep in program else program):
            return None
        is_hosts_own = self.quirks.command[:1] == (program,)
        remedy = f"; install it with: {self.quirks.install}" if is_hosts_own else ""
        return f"the command {program} is not found{remedy}"
