"""What the receiver lends to its adapters."""

from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp

from wake_daemon.core.fields import Json
from wake_daemon.hosts.commands import Commands
from wake_daemon.hosts.handover import Failed
from wake_daemon.hosts.waiters import Waiters
from wake_daemon.runtime.clock import Clock


@dataclass(frozen=True, slots=True)
class Resources:
    """What all adapters share. It lasts as long as the receiver, across edits of the manifest."""

    commands: Commands
    waiters: Waiters
    http: aiohttp.ClientSession
    clock: Clock

    async def request(
        self,
        method: str,
        url: str,
        *,
        expect: int,
        headers: Mapping[str, str],
        json: Json | None = None,
    ) -> bytes:
        """Call an agent's server and return the body. Any status but `expect` is a failure."""
        try:
            async with self.http.request(
                method, url, headers=headers, json=json, allow_redirects=False
            ) as reply:
                if reply.status != expect:
                    raise Failed(f"the agent's server answered {method} with HTTP {reply.status}")
                return await reply.read()
        except (aiohttp.ClientError, ValueError) as error:
            # Only the error's type is named, since its text may hold the URL.
            raise Failed(f"cannot reach the agent's server: {type(error).__name__}") from None
