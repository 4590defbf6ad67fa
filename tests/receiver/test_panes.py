"""Which pane tmux types into, and when the pane's screen forbids it."""

from pathlib import Path

import pytest

from tests.receiver.test_adapters import soon
from tests.support.desk import ACCEPTED, BUSY, FAILED, TEXT
from wake_daemon.hosts import tmux as host
from wake_daemon.hosts.screen import why_busy
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.process.identity import identify

# Captured from the real programs. The first line of each is the cursor's column and row.
SCREENS = sorted((Path(__file__).parents[1] / "samples/screens").iterdir())


@pytest.mark.parametrize("path", SCREENS, ids=lambda path: path.stem)
def test_real_screens(path):
    cursor, capture = path.read_text().split("\n", 1)
    is_free = path.stem.endswith(("idle", "working"))
    assert (why_busy(capture, *map(int, cursor.split())) is None) == is_free


@pytest.mark.parametrize(
    ("screen", "is_busy"),
    [
        ("^", False),
        (f"{TEXT}\n{TEXT}\n^", False),
        ("> an earlier prompt\n^", False),
        ("> ^a placeholder with no colour", False),
        ("> ^\x1b[2ma faint placeholder", False),
        ("> 1. an earlier\n  2. list\n───\n> ^", False),
        ("aider> half^", True),
        ("───\n> first line\n  ^\n───", True),
        ("  ┃  first line\n  ┃  ^", True),
        ("Delete it? [y/N] ^", True),
        ("Proceed?\n  1. Yes\n> 2. No\n^", True),
    ],
)
def test_other_screens(screen, is_busy):
    *above, before = screen.partition("^")[0].split("\n")
    assert bool(why_busy(screen.replace("^", ""), len(before), len(above))) == is_busy


@pytest.fixture
def connect(desk, tmux, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "_ENTER_AFTER_SECONDS", 0)
    settings = {}

    def connect(target):
        site = Site("@builder", tmp_path, tmp_path / "graph", tmp_path, dict(settings))
        settings.update(host.HOST.settings(ConnectOptions(target, tmux.socket), site))
        desk.serve("tmux", **settings)
        return host.TmuxAdapter.model_validate(settings).problems()

    return connect


async def cat(tmux, *how):
    pane = tmux(*how, "-P", "-F", "#{pane_id}", "cat", "-")
    await soon(lambda: tmux.shows(pane, "pane_current_command") == "cat")
    return pane


async def test_a_split_and_a_second_connect_leave_the_seat_in_its_pane(desk, tmux, connect):
    own = await cat(tmux, "new", "-d", "-s", "a")
    assert connect("a") == []
    other = await cat(tmux, "split-window", "-t", "a:")
    assert await desk.wake() == ACCEPTED
    await soon(lambda: tmux.screen(own).count(TEXT) == 2)
    connect("a")
    assert await desk.wake() == ACCEPTED
    await soon(lambda: tmux.screen(own).count(TEXT) == 4)
    assert tmux.screen(other) == ""


async def test_after_a_restart_only_a_one_pane_session_of_that_name_will_do(desk, tmux, connect):
    own = await cat(tmux, "new", "-d", "-s", "a")
    connect("a")
    server = identify(int(tmux.shows(own, "pid")))
    tmux("kill-server")
    await soon(lambda: not server.is_running())
    assert await cat(tmux, "new", "-d", "-s", "ab") == own
    assert await desk.wake() == FAILED
    new = await cat(tmux, "new", "-d", "-s", "a")
    extra = await cat(tmux, "new-window", "-t", "a:")
    assert await desk.wake() == FAILED
    tmux("kill-pane", "-t", extra)
    assert await desk.wake() == ACCEPTED
    await soon(lambda: TEXT in tmux.screen(new))
    assert tmux.screen(own) == ""


async def test_a_pane_picked_from_several_never_gives_way_to_its_neighbour(desk, tmux, connect):
    await cat(tmux, "new", "-d", "-s", "a")
    own = await cat(tmux, "split-window", "-t", "a:")
    connect("a:0.1")
    tmux("kill-pane", "-t", own)
    assert await desk.wake() == FAILED


async def test_unsent_text_is_busy_until_it_is_sent(desk, tmux, connect):
    pane = await cat(tmux, "new", "-d", "-s", "a")
    connect("a")
    tmux("send-keys", "-t", pane, "-l", "\u276f half")
    await soon(lambda: "half" in tmux.screen(pane))
    assert await desk.wake() == BUSY
    tmux("send-keys", "-t", pane, "Enter")
    await soon(lambda: tmux.screen(pane).count("half") == 2)
    assert await desk.wake() == ACCEPTED


async def test_a_missing_session_is_named(tmux, connect):
    await cat(tmux, "new", "-d", "-s", "ab")
    assert connect("a") == ["A wake for a would fail: tmux: can't find session: a."]
