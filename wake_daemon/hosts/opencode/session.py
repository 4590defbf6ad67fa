"""One session of a running opencode, as its HTTP API shows it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import aiohttp

from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, Unreadable, load, mapping
from wake_daemon.hosts.resources import Resources
from wake_daemon.process.http_client import exact_url

# The server sends a heartbeat every 10 s.
_STREAM_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=60)

# The events that we use are short. Others can hold a whole file, and are skipped.
_LONGEST_EVENT = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Session:
    """The API calls for one session.

    A server answers for its own folder by default, so calls name the session's folder once it is
    known.
    """

    resources: Resources
    base_url: str
    headers: Mapping[str, str]
    id: str
    folder: str | None = None
    agent: str | None = None  # such as `plan` or `build`

    async def look_up(self) -> "Session":
        """This session, with its folder and the agent that it has now."""
        found = mapping(await self._get(f"/session/{self.id}"))
        folder, agent = found.get("directory"), found.get("agent")
        return Session(self.resources, self.base_url, self.headers, self.id, folder, agent)

    async def activity(self) -> str:
        """`idle`, `busy`, or `retry` between two calls of a model that fails."""
        status = mapping(await self._get("/session/status")).get(self.id)
        return "idle" if status is None else str(mapping(status).get("type"))

    async def last_message(self) -> Json:
        messages = await self._get(f"/session/{self.id}/message", limit="1")
        last = messages[-1] if isinstance(messages, list) and messages else None
        return mapping(mapping(last).get("info"))

    async def prompt(self, text: str) -> None:
        """Without `agent`, a prompt would move the session to the default one."""
        body: Json = {"parts": [{"type": "text", "text": text}]}
        if self.agent:
            body["agent"] = self.agent
        url = f"{self.base_url}/session/{self.id}/prompt_async"
        await self.resources.request("POST", url, expect=204, headers=self.headers, json=body)

    async def ensure_mcp_server(self, name: str, config: Json) -> None:
        if name not in mapping(await self._get("/mcp")):
            url, body = self._url("/mcp"), {"name": name, "config": config}
            await self.resources.request("POST", url, expect=200, headers=self.headers, json=body)

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[Json]]:
        """The events of the session's folder, from the time that the block is entered."""
        try:
            async with self.resources.http.get(
                exact_url(self._url("/event")),
                headers=self.headers,
                timeout=_STREAM_TIMEOUT,
                allow_redirects=False,
            ) as reply:
                if reply.status != 200:
                    raise HandoverFailed(f"its event stream answered with HTTP {reply.status}")
                yield _read_events(reply.content)
        except aiohttp.ClientError as error:
            raise HandoverFailed(f"its event stream broke: {type(error).__name__}") from None

    async def _get(self, path: str, **query: str) -> object:
        url = self._url(path, **query)
        body = await self.resources.request("GET", url, expect=200, headers=self.headers)
        try:
            return load(body)
        except Unreadable:
            raise HandoverFailed("the server's answer is no JSON; is it opencode?") from None

    def _url(self, path: str, **query: str) -> str:
        if self.folder:
            query["directory"] = self.folder
        return f"{self.base_url}{path}?{urlencode(query, quote_via=quote)}".removesuffix("?")


async def _read_events(stream: aiohttp.StreamReader) -> AsyncIterator[Json]:
    unfinished = b""
    async for chunk in stream.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        if len(unfinished) > _LONGEST_EVENT:
            unfinished = b"..."  # so that the rest of its line is no event
        for line in (line for line in lines if line.startswith(b"data:")):
            try:
                event = load(line.removeprefix(b"data:"))
            except Unreadable:
                continue
            yield mapping(event)
