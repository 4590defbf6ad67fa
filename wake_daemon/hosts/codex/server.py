"""The one thing that we ask of Codex's background server, for which it has no command."""

from pathlib import Path

import aiohttp

from wake_daemon import __version__
from wake_daemon.core.fields import Json


async def start_queued(home: Path, thread: str, text: str) -> None:
    """Start the queued message with this text, unless it has started by itself.

    Esc pauses a thread's queue until a person's next prompt. Messages that the person has queued
    are left paused. The server refuses while a turn runs, and then goes on with its queue anyway.
    """
    path = (home / "app-server-control/app-server-control.sock").resolve()
    async with (
        aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(path))) as http,
        http.ws_connect("ws://localhost/") as server,
    ):

        async def call(method: str, **params: object) -> Json:
            await server.send_json({"id": method, "method": method, "params": params})
            while True:
                message = await server.receive_json()
                if message.get("id") == method:
                    return message.get("result") or {}

        client = {"name": "wake-daemon", "version": __version__}
        await call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await server.send_json({"method": "initialized"})
        queued = (await call("thread/queue/list", threadId=thread)).get("data", [])
        ours = [each for each in queued if any(part.get("text") == text for part in each["input"])]
        if ours:
            await call("thread/queue/start", threadId=thread, queuedSubmissionId=ours[0]["id"])
