"""An open opencode, played by a stand-in for its HTTP API. tests/hosts has the real one."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.receiver.test_adapters import soon
from tests.receiver.test_commands import recorded_turns
from tests.support.desk import ACCEPTED, BUSY, TEXT
from wake_daemon.times import MINUTE, format_time

FOLDER = "/a folder/&more"


class StandIn:
    def __init__(self, graph):
        self.graph, self.status, self.is_down = graph, "idle", False
        self.leaves_unanswered, self.unanswered = 0, asyncio.Event()
        self.prompts, self.streams, self.last_message = [], [], {}

    async def answer(self, request):
        assert request.headers["Authorization"] == "Basic b3BlbmNvZGU6cHc="
        if self.leaves_unanswered:
            self.leaves_unanswered -= 1
            self.unanswered.set()
            await asyncio.Event().wait()
        return web.Response(status=502) if self.is_down else await self._route(request)

    async def _route(self, request):
        in_folder = request.query.get("directory") == FOLDER
        match request.path:
            case "/session/ses_1":
                return web.json_response({"directory": FOLDER, "agent": "plan"})
            case "/session/status":
                return web.json_response({"ses_1": {"type": self.status}} if in_folder else {})
            case "/session/ses_1/message":
                return web.json_response([{"info": self.last_message}])
            case "/session/ses_1/prompt_async":
                self.prompts.append(await request.json())
                return web.Response(status=204)
            case "/event" if in_folder:
                return await self._stream(request)

    async def _stream(self, request):
        events, response = asyncio.Queue(), web.StreamResponse()
        self.streams.append(events)
        try:
            await response.prepare(request)
            while event := await events.get():
                await response.write(f"data: {json.dumps(event)}\n\n".encode())
        finally:
            self.streams.remove(events)
        return response

    def emit(self, kind, session="ses_1", **facts):
        for stream in self.streams:
            stream.put_nowait({"type": kind, "properties": {"sessionID": session, **facts}})

    def become(self, status):
        self.status = status
        self.emit("session.status", status={"type": status})

    def go_down(self):
        self.is_down = True
        for stream in self.streams:
            stream.put_nowait(None)

    async def shows(self, *endings):
        await soon(lambda: recorded_turns(self.graph) == list(endings))


@pytest.fixture
async def opencode(desk, team, monkeypatch):
    monkeypatch.setattr("wake_daemon.hosts.opencode.turn_follower._RECONNECT_SECONDS", 0.02)
    stand_in = StandIn(team.raw.path)
    async with RawTestServer(stand_in.answer) as server:
        where = {"baseUrl": str(server.make_url("/")), "sessionId": "ses_1", "password": "pw"}
        stand_in.serve = lambda **more: desk.serve("opencode-server", **where, **more)
        stand_in.serve(graph=str(team.raw.path))
        assert await desk.wake() == ACCEPTED
        yield stand_in
        stand_in.go_down()


async def test_it_keeps_its_agent_and_only_high_mail_joins_a_turn(desk, opencode):
    assert opencode.prompts == [{"parts": [{"type": "text", "text": TEXT}], "agent": "plan"}]
    opencode.become("busy")
    assert [await desk.wake(), await desk.wake(priority="high")] == [BUSY, ACCEPTED]
    opencode.become("retry")
    assert await desk.wake(priority="high") == BUSY


async def test_a_route_without_a_graph_is_neither_followed_nor_joined(desk, opencode):
    opencode.serve()
    opencode.status = "busy"
    assert await desk.wake(priority="high") == BUSY
    await soon(lambda: not opencode.streams)


async def test_turns_end_as_the_stream_says(opencode):
    for error in ("APIError", "MessageAbortedError", None):
        opencode.become("busy")
        opencode.emit("message.part.updated", text="x" * 1_500_000)
        opencode.emit("session.status", "ses_2", status={"type": "idle"})
        opencode.become("busy")
        opencode.emit("session.error", "ses_1" if error else "ses_2", error={"name": error})
        opencode.become("idle")
        opencode.become("idle")
    await opencode.shows("aborted", "blocked", "completed")


async def test_a_long_turn_stays_fresh_and_is_aborted_when_its_server_dies(desk, opencode):
    opencode.become("busy")
    await opencode.shows(None)
    desk.now += 20 * MINUTE
    opencode.emit("server.heartbeat", None)
    fresh_until = [format_time(desk.now + 30 * MINUTE)]
    await soon(lambda: recorded_turns(opencode.graph, "freshUntil") == fresh_until)
    opencode.go_down()
    await opencode.shows("aborted")
    opencode.is_down = False
    await opencode.shows("aborted", None)


async def test_a_server_that_is_starting_is_listened_to_before_its_wake(
    desk, opencode, monkeypatch
):
    monkeypatch.setattr("wake_daemon.hosts.opencode.turn_follower._ASK_AGAIN_SECONDS", 0.3)
    opencode.leaves_unanswered = 1
    opencode.streams[0].put_nowait(None)
    await opencode.unanswered.wait()
    assert (await desk.wake(), len(opencode.streams)) == (ACCEPTED, 1)


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ({"time": {"completed": 1}}, "completed"),
        ({"time": {"completed": 1}, "error": {"name": "APIError"}}, "aborted"),
        ({"time": {}}, "aborted"),
    ],
)
async def test_a_restarted_receiver_learns_how_the_turn_ended(desk, opencode, message, ending):
    opencode.become("busy")
    await opencode.shows(None)
    opencode.status, opencode.last_message = "idle", message
    await desk.restart()
    await opencode.shows(ending)
