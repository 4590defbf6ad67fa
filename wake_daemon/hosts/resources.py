"""What the receiver lends to its adapters."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import anyio

from wake_daemon.core.fields import Json
from wake_daemon.hosts.acp.agents import Agents
from wake_daemon.hosts.commands import Commands
from wake_daemon.hosts.handover import Busy, Failed
from wake_daemon.hosts.last_steps import LastSteps
from wake_daemon.hosts.waiters import Waiters
from wake_daemon.runtime import tls
from wake_daemon.runtime.clock import Clock

_MAX_REPLY_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Resources:
    """What all adapters share. It lasts as long as the receiver, across edits of the manifest."""

    commands: Commands
    last_steps: LastSteps
    waiters: Waiters
    http: aiohttp.ClientSession
    clock: Clock
    agents: Agents
    folder: Path  # the receiver's own
    team_folder: Path | None = None

    # By seat, set while `Adapter.follow` would see a turn.
    following: dict[str, anyio.Event] = field(default_factory=lambda: defaultdict(anyio.Event))

    async def request(
        self,
        method: str,
        url: str,
        *,
        expect: int,
        headers: Mapping[str, str],
        json: Json | None = None,
        busy: Collection[int] = (),
    ) -> bytes:
        """Call an agent's server and return the body. Any status but `expect` or `busy` fails."""
        try:
            async with self.http.request(
                method, url, headers=headers, json=json, allow_redirects=False
            ) as reply:
                if reply.status in busy:
                    raise Busy(f"the agent's server answered with HTTP {reply.status}")
                if reply.status != expect:
                    raise Failed(f"the agent's server answered {method} with HTTP {reply.status}")
                body = bytearray()
                async for chunk in reply.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_REPLY_BYTES:
                        raise Failed("the agent's server sent too long an answer")
                return bytes(body)
        except aiohttp.ClientSSLError as error:
            cause = tls.cause_of(error.__cause__)
            raise Failed(f"TLS with the agent's server failed: {cause}") from None
        except (aiohttp.ClientError, ValueError) as error:
            # Only the error's type is named, since its text may hold the URL.
            raise Failed(f"cannot reach the agent's server: {type(error).__name__}") from None
