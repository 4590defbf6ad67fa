"""What a host's file is made of.

An `Adapter` is the receiver's side: a route's settings in the manifest, and the hand-over that they
describe. A `Host` is the side of `connect`: the options that it takes, how they become an adapter's
settings, and what the user must still set up. Several hosts may share one adapter.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from wake_daemon.config.paths import expand_home
from wake_daemon.fields import Json
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.settings_files import SettingsFiles
from wake_daemon.hosts.site import ConnectOptions, Edit, Site
from wake_daemon.scheduling.inputs.routes import is_webhook_url


def _base_url(url: str) -> str:
    if not is_webhook_url(url):
        raise ValueError("expected an http or https URL")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]

_GraphPath = Annotated[Path, AfterValidator(lambda path: Path(expand_home(str(path))))]


class Adapter(BaseModel):
    """One way of handing a wake to an agent. Its fields are a route's settings in the manifest.

    It is built anew whenever the manifest changes, so what must last belongs in `Resources`.
    """

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    name: ClassVar[str]  # the manifest's `harnessTargetMetadata.adapter`

    attempt_timeout_ms: int = Field(10_000, gt=0, le=3_600_000)
    include_subject: bool = False
    graph: _GraphPath | None = None  # where turns are recorded, if that is on this machine

    @property
    def shows_subjects(self) -> bool:
        return self.include_subject

    def problems(self) -> list[str]:
        """Sentences on what would make a wake fail now. It may block for a few seconds."""
        return []

    async def follow(self, seat: str, resources: Resources) -> None:
        """Watch the agent between wakes. It is cancelled when the route changes or goes."""

    @abstractmethod
    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        """Return once the agent has the wake, or raise `SeatBusy` or `HandoverFailed`."""


@dataclass(frozen=True, slots=True)
class Host:
    """A value of `connect --host`: the options that it takes, and the route that they make."""

    adapter: type[Adapter]

    # What `--target` names in this host, such as "thread id". None if it takes no target.
    target: str | None = None
    target_is_optional: bool = False
    takes_server: bool = False
    needs_command: bool = False
    takes_command: bool = False  # in place of its own
    takes_allow: bool = False

    # The adapter's settings, under their names in the manifest. Those that are None are left out.
    settings: Callable[[ConnectOptions, Site], Json] = lambda options, site: {}

    # The settings that no option gives and that the adapter needs, each with how to provide it.
    required_settings: Mapping[str, str] = field(default_factory=dict)

    # The settings that Neo's format keeps in `harnessTargetMetadata`, not in `adapterConfig`.
    metadata_settings: tuple[str, ...] = ()

    # What `--write` merges into the host's own files, given the name for the mail server.
    files: Callable[[Site, str], Sequence[Edit]] = lambda site, server_name: ()

    # Where the host, started in a folder, may find other hooks and servers.
    reads: Callable[[Path], SettingsFiles] = lambda folder: SettingsFiles()

    # Whether the mail server in those files also beats the one given to an agent that we run there.
    files_bind_run_agents: bool = False

    # The lines that tell the user what else is left to do.
    setup: Callable[[Site], list[str]] = lambda site: []
