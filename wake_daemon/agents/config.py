"""What the supervisor is told about a seat's agent, by a team's file or by a manifest."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.agents.vendors.base import Vendor
from wake_daemon.agents.vendors.registry import vendor_of
from wake_daemon.config.access import USUAL_ACCESS, Access


@dataclass(frozen=True, slots=True)
class Launch:
    """How an agent's process is started. A change to any of this needs a new process."""

    host: str | None  # the known program that it is, or None for any other
    own_command: tuple[str, ...]  # empty for that program's usual command
    folder: Path
    access: Access = USUAL_ACCESS

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.host)

    @property
    def command(self) -> tuple[str, ...]:
        return self.own_command or self.vendor.command

    def obstacle(self) -> str | None:
        """Why the command cannot be started, if that can be told without trying."""
        program = self.command[0]
        if not self.folder.is_dir():
            return f"the agent's folder {self.folder} does not exist"
        if shutil.which(self.folder / program if os.sep in program else program):
            return None
        is_vendors_own = self.vendor.command[:1] == (program,)
        remedy = f"; install it with: {self.vendor.install}" if is_vendors_own else ""
        return f"the command {program} is not found{remedy}"


@dataclass(frozen=True, slots=True)
class AgentConfig:
    """One seat's agent. All but its `launch` can change while the agent runs."""

    seat: str
    graph: Path | None  # None for a route that was imported from another machine
    launch: Launch
    allow: frozenset[str] = frozenset()
    deny: frozenset[str] = frozenset()

    @property
    def key(self) -> tuple[str, Path | None]:
        """Two graphs may each have a seat of one name."""
        return self.seat, self.graph
