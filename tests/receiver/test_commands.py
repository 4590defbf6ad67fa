"""`exec` commands as turns, and across the death of the receiver that started them."""

import asyncio
import json
import os
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import aiohttp
import pytest

from tests.receiver.test_adapters import UNHURRIED, soon
from tests.support.desk import ACCEPTED, BUSY, DUPLICATE, FAILED, Desk
from wake_daemon.mailbox import turns
from wake_daemon.process.identity import identify
from wake_daemon.storage.graph.turn_queries import cut_turns
from wake_daemon.storage.record import Record
from wake_daemon.times import MINUTE, format_time

# Notes that it ran, and exits with the status that the test gives it.
HELD = "echo $PPID >> ran; for _ in $(seq 1000); do [ -s end ] && exit $(cat end); sleep 0.02; done"


class Agent:
    def __init__(self, desk, team):
        self.desk, self.folder, self.graph = desk, desk.folder, desk.folder / "team.sqlite"
        desk.now = team.now

    def serve(self, script=HELD, **config):
        where = {"cwd": str(self.folder), "graph": str(self.graph)}
        self.desk.serve("exec", "@bob", command=["sh", "-c", script], **where, **config)

    async def wake(self, *ids):
        return await self.desk.wake(ids, seat="@bob")

    async def started(self):
        ran = self.folder / "ran"
        return int(await soon(lambda: ran.exists() and ran.read_text()))

    def exit(self, status):
        (self.folder / "end").write_text(str(status))

    def turns(self, field="terminalState"):
        return recorded_turns(self.graph, field)

    async def endings(self):
        """How its turns ended, once the receiver is done with the command."""
        with closing(
            sqlite3.connect(self.folder / "receiver.sqlite", check_same_thread=False)
        ) as db:
            await soon(lambda: not db.execute("SELECT * FROM commands").fetchall())
        return self.turns()


def recorded_turns(graph, field="terminalState"):
    query = "SELECT data FROM Turns JOIN Nodes USING (id) ORDER BY started_at"
    with closing(sqlite3.connect(graph)) as db:
        return [json.loads(data)["properties"].get(field) for (data,) in db.execute(query)]


@pytest.fixture
def agent(desk, team):
    return Agent(desk, team)


@pytest.mark.parametrize(
    ("status", "answer", "endings"),
    [(0, ACCEPTED, ["completed"] * 2), (75, BUSY, []), (1, FAILED, ["aborted"] * 2)],
)
async def test_a_quick_command_is_a_turn_unless_it_says_busy(agent, status, answer, endings):
    agent.serve(f"exit {status}", **UNHURRIED)
    assert [await agent.wake(), await agent.wake()] == [answer, answer]
    assert await agent.endings() == endings


async def test_arguments_arrive_unparsed_and_the_graph_is_named(desk, tmp_path, team):
    arguments = ["", " a  b ", "*", "$HOME", "`x`;\n\\", "-n", "é"]
    script = 'printf "%s\\0" "$WAKE_GRAPH_DB" "$@" > seen'
    graph = str(tmp_path / "team.sqlite")
    command = ["sh", "-c", script, "sh", *arguments]
    desk.serve("exec", command=command, cwd=str(tmp_path), graph=graph, **UNHURRIED)
    assert await desk.wake() == ACCEPTED
    assert (tmp_path / "seen").read_text().split("\0") == [graph, *arguments, ""]


async def test_a_turn_covers_mail_read_before_it_was_recorded(agent, team):
    team.send(team.ann, "@bob")
    agent.serve(**UNHURRIED)
    answer = asyncio.create_task(agent.wake())
    await agent.started()
    team.now += 1
    team.check(team.bob)
    agent.desk.now += 500
    agent.exit(1)
    assert (await answer, await agent.endings()) == (FAILED, ["aborted"])
    assert [turn.read_mail for turn in cut_turns(team.db, "@bob", format_time(team.now))] == [True]


async def test_a_long_turn_stays_fresh(agent, monkeypatch):
    monkeypatch.setattr("wake_daemon.hosts.commands.PROGRESS_EVERY_SECONDS", 0.02)
    agent.serve(graceMs=0)
    assert await agent.wake() == ACCEPTED
    agent.desk.now += 20 * MINUTE
    await soon(lambda: agent.turns("freshUntil") == [format_time(agent.desk.now + 30 * MINUTE)])
    agent.exit(3)
    assert await agent.endings() == ["aborted"]


@pytest.mark.parametrize(("own", "status"), [(turns.Ending.ABORTED, 0), (None, 1)])
async def test_a_command_may_record_its_own_turn(agent, team, own, status):
    agent.serve(**UNHURRIED)
    answer = asyncio.create_task(agent.wake())
    await agent.started()
    turns.start(team.db, "@bob", team.now)
    if own:
        turns.end(team.db, "@bob", team.now, own)
    agent.exit(status)
    await answer
    assert await agent.endings() == ["aborted"]


@pytest.mark.parametrize(
    ("status", "retry", "endings"),
    [(0, DUPLICATE, ["completed"]), (75, BUSY, []), (1, FAILED, ["aborted"] * 2)],
)
async def test_a_receiver_that_dies_in_the_grace_learns_the_answer(
    agent, monkeypatch, status, retry, endings
):
    monkeypatch.setattr("wake_daemon.server.http.GRACE_SECONDS", 0.01)
    await agent.desk.restart()
    agent.serve(**UNHURRIED)
    unanswered = asyncio.create_task(agent.wake("a"))
    await agent.started()
    await agent.desk.restart()
    with suppress(aiohttp.ClientError):
        await unanswered
    agent.exit(status)
    assert (await agent.wake("a"), await agent.endings()) == (retry, endings)
    await soon(lambda: not list(agent.folder.glob("*.status")))


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # a dead receiver collects no child
async def test_a_command_whose_receiver_dies_before_the_go_ahead_never_runs(agent, monkeypatch):
    note = Record.note_command

    async def note_and_die(record, command):
        await note(record, command)
        raise OSError("died")

    agent.serve(**UNHURRIED)
    agent.exit(0)
    with monkeypatch.context() as patch:
        patch.setattr(Record, "note_command", note_and_die)
        await agent.wake("a")
        await agent.desk.restart()
    assert (await agent.endings(), (agent.folder / "ran").exists()) == ([], False)
    assert await agent.wake("a") == ACCEPTED


async def test_an_exit_that_cannot_be_learned_is_aborted(agent):
    agent.serve(graceMs=0)
    assert await agent.wake("a") == ACCEPTED
    wrapper = await agent.started()
    await agent.desk.restart()
    assert (await agent.wake("a"), await agent.wake("b")) == (DUPLICATE, BUSY)
    os.killpg(wrapper, signal.SIGKILL)
    assert await agent.endings() == ["aborted"]
    assert agent.turns("note") == ["Its command ended unseen"]


async def test_a_command_in_a_record_of_version_1_keeps_its_seat_busy(tmp_path, logs):
    dump = Path(__file__).parents[1] / "formats/v1/receiver.sql"
    process = identify(os.getpid())
    with closing(sqlite3.connect(tmp_path / "receiver.sqlite")) as db, db:
        db.executescript(dump.read_text())
        db.execute("UPDATE commands SET pid = ?, birth = ?", (process.pid, process.birth))
    async with Desk(tmp_path) as desk:
        desk.serve("exec", command=["true"])
        assert await desk.wake() == BUSY
