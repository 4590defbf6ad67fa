"""The adapter interface. An adapter's fields are its settings in the manifest."""

from abc import abstractmethod
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import aiohttp
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from wake_daemon.core.routes import is_webhook_url
from wake_daemon.receiver.record import Record
from wake_daemon.receiver.waiters import Waiters
from wake_daemon.runtime.clock import Clock


class Busy(Exception):
    """The agent cannot take a turn now, and was given nothing."""


class Failed(Exception):
    """The hand-over did not work. The message is logged, so it holds no content or secret."""


@dataclass(frozen=True, slots=True)
class Handover:
    seat: str
    text: str
    digest: bytes


@dataclass(frozen=True, slots=True)
class Host:
    """What outlives a reload of the manifest."""

    record: Record
    waiters: Waiters
    http: aiohttp.ClientSession
    clock: Clock
    exits: dict[str, Future[int]] = field(default_factory=dict)  # of each seat's last command

    async def call(self, method: str, url: str, expected: int, **options: Any) -> bytes:
        try:
            async with self.http.request(method, url, allow_redirects=False, **options) as reply:
                if reply.status != expected:
                    raise Failed(f"the agent's server answered {method} with HTTP {reply.status}")
                return await reply.read()
        except (aiohttp.ClientError, ValueError) as error:
            raise Failed(f"cannot reach the agent's server: {type(error).__name__}") from None


def _base_url(url: str) -> str:
    if not is_webhook_url(url):
        raise ValueError("expected an http or https URL")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]
Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Adapter(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    name: ClassVar[str]

    attempt_timeout_ms: int = Field(10_000, gt=0, le=3_600_000)
    include_subject: bool = False

    @property
    def shows_subjects(self) -> bool:
        return self.include_subject

    @abstractmethod
    async def hand_over(self, wake: Handover, host: Host) -> None:
        """Return once the agent has the wake, or raise `Busy` or `Failed`."""
