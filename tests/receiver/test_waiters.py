"""The socket of `wake-daemon wait`, spoken byte for byte as the released command speaks it."""

import json
import socket
from contextlib import chdir

import anyio
import pytest

from tests.support.desk import ACCEPTED, BUSY, TEXT
from tests.support.sink import PATIENCE
from wake_daemon.hosts.waiters import client


def connect(desk, greeting):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    with chdir(desk.folder):
        connection.connect("receiver.sock")
    connection.sendall(greeting)
    return connection


async def hear(connection):
    return await anyio.to_thread.run_sync(connection.recv, 999)


async def test_the_newest_waiter_gets_the_text_and_confirms_it(desk):
    async def take(connection):
        assert json.loads(await hear(connection)) == {"text": TEXT}
        connection.sendall(b"\n")

    desk.serve("wait")
    with connect(desk, b'"@builder"\n') as old, connect(desk, b'"@builder"\n') as new:
        assert await hear(old) == b""
        async with anyio.create_task_group() as group:
            group.start_soon(take, new)
            assert await desk.wake() == ACCEPTED
    assert await desk.wake() == BUSY


@pytest.mark.parametrize("greeting", [b"{\n", b"\xff\n", b"[" * 9999 + b"\n"], ids=range(3))
async def test_nonsense_ends_only_its_own_connection(desk, greeting):
    with connect(desk, greeting) as confused:
        assert await hear(confused) == b""
    with connect(desk, b'"@nobody"\n') as unknown:
        assert "no route" in json.loads(await hear(unknown))["error"]


async def test_a_waiter_that_is_replaced_just_before_it_connects_ends(desk, monkeypatch):
    introduce = client._introduce

    def replace_and_introduce(connection, folder, seat):
        monkeypatch.setattr(client, "_introduce", introduce)
        client._take_ticket(folder, seat)
        connection.settimeout(5)  # so that a waiter that stays fails this test
        introduce(connection, folder, seat)

    desk.serve("wait")
    monkeypatch.chdir(desk.folder)
    monkeypatch.setattr(client, "_introduce", replace_and_introduce)
    arguments = (desk.folder, "@builder", print, print)
    assert await anyio.to_thread.run_sync(client.wait_for_wake, *arguments) is False
