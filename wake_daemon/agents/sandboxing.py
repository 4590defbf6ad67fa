"""Which agents get a sandbox, and what is kept from them."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.vendors.base import OutsideSignIn, Surroundings, Tuning
from wake_daemon.config.paths import RECEIVER_LOCK
from wake_daemon.config.settings import Settings
from wake_daemon.errors import WakeDaemonError
from wake_daemon.process.locks import is_locked
from wake_daemon.sandbox.access import SandboxSpec
from wake_daemon.sandbox.confine import Confined, can_nest, confine, working_sandbox
from wake_daemon.sandbox.policy import is_within, real
from wake_daemon.sandbox.toolchains import SYSTEM

# The program that an agent starts in its sandbox as its mail server, if it does not use HTTP.
BRIDGE = (str(real(Path(sys.executable))), "-IS", str(Path(__file__).with_name("mail_bridge.py")))
_OFF_MARK = "no-sandbox"  # in the receiver's folder


@dataclass(frozen=True, slots=True)
class Sandboxes:
    """What the sandboxes of one receiver's agents have in common."""

    by_default: bool = True  # for a seat that does not say
    secrets: Collection[Path] = ()
    # What the receiver's routes run outside any sandbox, as it stands when an agent starts.
    run_outside: Callable[[], Collection[Path]] = tuple

    def covers(self, config: AgentConfig) -> bool:
        asked = config.launch.access.sandbox
        return self.by_default if asked is None else asked

    def fault(self, config: AgentConfig) -> str | None:
        """Why the agent cannot be given its sandbox, and then the remedy. This runs the probe."""
        if not self.covers(config):
            return None
        try:
            working_sandbox(self._spec(config, ()))
        except WakeDaemonError as error:
            return str(error)
        return None

    def problems(self, config: AgentConfig) -> list[str]:
        """Sentences on what would keep the agent from starting now."""
        obstacle = config.launch.obstacle() or self.fault(config)
        return [obstacle[0].upper() + obstacle[1:]] if obstacle else []

    def missing_sign_in(self, config: AgentConfig) -> list[OutsideSignIn]:
        """What its sign-in seems to need and its sandbox lacks. It is started all the same."""
        if not self.covers(config):
            return []
        launch, at = config.launch, self._surroundings(config)
        opened = (*launch.access.readable, *launch.access.writable)
        given = [*SYSTEM, launch.folder, *opened, *launch.vendor.needs(at).settings]
        return [
            each
            for each in launch.vendor.outside_sign_in(at)
            if each.path is None
            or not (
                is_within(real(each.path), map(real, given))
                or any(path.is_relative_to(each.path) for path in opened)
            )
        ]

    def confine_agent(self, config: AgentConfig) -> tuple[Confined, Tuning]:
        tuning = config.launch.vendor.tuning(self._surroundings(config))
        return self._confine(config, [*config.launch.command, *tuning.arguments], tuning), tuning

    def confine(self, config: AgentConfig, command: Sequence[str]) -> Confined:
        """Another command, as this seat's agent would run it."""
        tuning = config.launch.vendor.tuning(self._surroundings(config))
        return self._confine(config, command, tuning)

    def _confine(self, config: AgentConfig, command: Sequence[str], tuning: Tuning) -> Confined:
        """Without a sandbox it gets all our variables."""
        confined = Confined(list(command), dict(os.environ), None)
        if self.covers(config):
            confined = confine(self._spec(config, self.run_outside()), command, os.environ)
        confined.variables.update(tuning.variables, WAKE_AGENT_IDENTITY=config.seat)
        return confined

    def _surroundings(self, config: AgentConfig) -> Surroundings:
        def can_make_a_sandbox() -> bool:
            return not self.covers(config) or can_nest(working_sandbox(self._spec(config, ())))

        launch = config.launch
        return Surroundings(os.environ, launch.folder, launch.command, can_make_a_sandbox)

    def _spec(self, config: AgentConfig, guarded: Collection[Path]) -> SandboxSpec:
        launch = config.launch
        return SandboxSpec(
            name=repr((config.seat, str(config.graph))),
            folder=launch.folder,
            command=launch.command,
            access=launch.access,
            host=launch.vendor.needs(self._surroundings(config)),
            programs=(Path(BRIDGE[0]), Path(BRIDGE[-1]), Path(sys.base_prefix, "lib")),
            secrets=(*self.secrets, *([config.graph.parent] if config.graph else [])),
            guarded=guarded,
        )


def note_default(settings: Settings) -> None:
    """Leave word of the receiver's own WAKE_SANDBOX, which another command may not share."""
    mark = settings.receiver_dir / _OFF_MARK
    with suppress(OSError):  # a full disk must not keep the receiver from starting
        if settings.sandbox:
            mark.unlink(missing_ok=True)
        else:
            mark.touch(mode=0o600)


def default_in_force(settings: Settings) -> bool:
    """WAKE_SANDBOX as the running receiver has it or, if none runs, as we have it."""
    if is_locked(settings.receiver_dir / RECEIVER_LOCK):
        return not (settings.receiver_dir / _OFF_MARK).exists()
    return settings.sandbox
