"""Peers and plumbing that stall, flood or vanish, around the receiver and the mail tools."""

import asyncio
import errno
import os
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, suppress

import aiohttp
import anyio
import pytest

from tests.support.desk import ACCEPTED, DUPLICATE, FAILED, Desk
from tests.support.graph import GraphWriter
from tests.support.sink import reply
from wake_daemon.agents.mail_server import TeamMail
from wake_daemon.config.settings import load_settings
from wake_daemon.mailbox import checking
from wake_daemon.process.network import address_of
from wake_daemon.server import http as connections
from wake_daemon.server.mcp.transports import http_app

pytestmark = pytest.mark.anyio


async def until(condition):
    with anyio.fail_after(20):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.01)


def count(logs, event):
    return sum(line["event"] == event for line in logs)


async def is_cut(connection):
    reader, writer = connection
    with suppress(ConnectionError):
        await asyncio.wait_for(reader.read(), 5)
    writer.close()
    return True


async def test_idle_connections_make_room_for_a_wake(desk, logs, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    desk.serve("print")
    idle = [await asyncio.open_connection("127.0.0.1", desk.port) for _ in range(16)]
    assert await desk.wake() == ACCEPTED
    assert all([await is_cut(each) for each in idle[:9]])
    assert count(logs, "connections.limited") == 1
    for _, writer in idle:
        writer.close()


async def test_a_shortage_of_descriptors_passes(desk, monkeypatch):
    # That is more than the loop tries at once, so the wake has to wait for its retry.
    accept, failures = socket.socket.accept, [OSError(errno.EMFILE, "Too many open files")] * 32

    def accept_later(listener):
        if failures:
            raise failures.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", accept_later)
    desk.serve("print")
    monkeypatch.setattr(asyncio.constants, "ACCEPT_RETRY_DELAY", 0.01)
    loop, reported = asyncio.get_running_loop(), []
    usual = loop.get_exception_handler()
    loop.set_exception_handler(lambda _, context: reported.append(context["exception"].errno))
    try:
        assert (await desk.wake(), failures) == (ACCEPTED, [])
        await anyio.sleep(asyncio.constants.ACCEPT_RETRY_DELAY)  # each failure has set a timer
    finally:
        loop.set_exception_handler(usual)
    assert reported == [errno.EMFILE] * 32


async def test_a_slow_request_is_cut_and_a_slow_hand_over_is_not(desk, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.3)
    monkeypatch.setattr("wake_daemon.hosts.waiters.server.INTRODUCTION_SECONDS", 0.3)
    desk.serve("exec", command=["sleep", "0.5"], graceMs=5000)
    slow = await asyncio.open_connection("127.0.0.1", desk.port)
    slow[1].write(b"POST /wake HTTP/1.1\r\nHo")
    waiter = await asyncio.open_unix_connection(desk.folder / "receiver.sock")
    assert await desk.wake() == ACCEPTED
    assert [await is_cut(slow), await is_cut(waiter)] == [True, True]


async def test_a_wake_that_an_agent_takes_after_the_timeout_is_not_given_again(desk, sink):
    given, may_answer = [], threading.Event()

    def answer_late(*request):
        given.append(request)
        may_answer.wait(20)
        return reply(200)(*request)

    sink.paths["/hooks/wake"] = answer_late
    desk.serve("openclaw", baseUrl=sink.origin, token="t", attemptTimeoutMs=300)
    assert await desk.wake(["a"]) == FAILED
    may_answer.set()
    assert (await desk.wake(["a"]), len(given)) == (DUPLICATE, 1)


async def test_a_wake_that_stdout_did_not_take_is_printed_once(desk, monkeypatch):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    os.write(writing, bytes(2**20))
    with os.fdopen(reading, "rb", 0) as pipe, os.fdopen(writing, "w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        desk.serve("print", attemptTimeoutMs=50)
        assert [await desk.wake(["a"]), await desk.wake(["a"])] == [FAILED, FAILED]
        pipe.read()
        assert await desk.wake(["a"]) == ACCEPTED
        assert pipe.read().count(b"Wake for") == 1


def test_logging_goes_on_while_nobody_reads_stderr():
    program = """
from wake_daemon.process.logs import configure_logs, log
configure_logs("info", "json")
for number in range(12_000):
    log.info("line", number=number)
print("done", flush=True)
input()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], env={}, text=True, **pipes) as process:
        assert process.stdout.readline() == "done\n"
        for number, line in enumerate(process.stderr):
            if "logs.dropped" in line:
                break
            assert f'"number": {number},' in line
        process.communicate("\n")
    assert f'"count": {12_000 - number},' in line


async def test_a_removed_socket_and_record_are_put_back(tmp_path, logs, monkeypatch):
    monkeypatch.setattr("wake_daemon.process.lifecycle.LOOK_EVERY_SECONDS", 0.01)
    async with Desk(tmp_path) as desk:
        desk.serve("print")
        assert await desk.wake(["a"]) == ACCEPTED
        for path in tmp_path.glob("receiver.*"):
            path.unlink()
        await until(lambda: count(logs, "file.restored") == 2)
        reader, writer = await asyncio.open_unix_connection(tmp_path / "receiver.sock")
        writer.write(b'"@nobody"\n')
        assert b"no route" in await reader.readline()
        writer.close()
        await desk.restart()
        assert await desk.wake(["a"]) == DUPLICATE


async def test_a_manifest_that_could_not_be_read_is_read_again(desk, logs, monkeypatch):
    def fail(path):
        raise OSError(errno.EMFILE, "Too many open files")

    desk.serve("print")
    with monkeypatch.context() as patch:
        patch.setattr("wake_daemon.delivery.receiver.routes.load_manifest", fail)
        assert [(await desk.wake())[0], (await desk.wake())[0]] == [404, 404]
    assert await desk.wake() == ACCEPTED
    assert count(logs, "manifest.rejected") == 1


@asynccontextmanager
async def mail_tools(tmp_path, monkeypatch):
    """Yields the port, and a function that calls a tool and returns the HTTP status."""
    graph = GraphWriter(tmp_path / "graph.sqlite")
    graph.node("@builder", "AgentIdentity")
    graph.db.close()
    monkeypatch.setenv("WAKE_GRAPH_DB", str(graph.path))
    monkeypatch.setattr("wake_daemon.mailbox.tokens.seat_of", lambda db, token: "@builder")
    listener = socket.create_server(("127.0.0.1", 0))
    mail = TeamMail(f"http://{address_of(listener)}/mcp")
    app = http_app(load_settings(), address_of(listener), "core", mail)
    async with connections.serving(app, listener, "mcp"), aiohttp.ClientSession() as http:

        async def call(name, **headers):
            headers |= {"Authorization": "Bearer t", "Accept": "application/json, */*"}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
            async with http.post(mail.url, json=body, headers=headers) as answer:
                return answer.status

        yield listener.getsockname()[1], call


async def test_mcp_takes_a_host_without_a_port_and_cuts_a_slow_body(tmp_path, monkeypatch):
    async with mail_tools(tmp_path, monkeypatch) as (port, call):
        hosts = ("localhost", "localhost:1", "127.0.0.1", "localhost.example")
        assert [await call("list_seats", Host=each) for each in hosts] == [200, 200, 200, 421]
        monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.1)
        slow = await asyncio.open_connection("127.0.0.1", port)
        slow[1].write(
            b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer t\r\n"
            b"Content-Type: application/json\r\nAccept: */*\r\nContent-Length: 9\r\n\r\n{"
        )
        assert await is_cut(slow)


async def test_mcp_writes_that_wait_leave_threads_for_reads(tmp_path, monkeypatch):
    check, waiting, unlocked = checking.check, [], threading.Event()

    def check_once_unlocked(caller, *rest, **more):
        waiting.append(caller)
        unlocked.wait(20)
        return check(caller, *rest, **more)

    monkeypatch.setattr(checking, "check", check_once_unlocked)
    anyio.to_thread.current_default_thread_limiter().total_tokens = 6
    async with mail_tools(tmp_path, monkeypatch) as (_, call):
        writes = asyncio.gather(*(call("check_inbox") for _ in range(8)))
        await until(lambda: len(waiting) >= 4)
        assert (await call("list_seats"), len(waiting)) == (200, 4)
        unlocked.set()
        assert await writes == [200] * 8
