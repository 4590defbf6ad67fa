"""What must hold for each agent that a person has open. A host's test file inherits the tests."""

import os
import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.processes import eventually
from wake_daemon.hosts.hooks.failures import read_failures
from wake_daemon.hosts.hooks.holder import HolderFile


def write_whoami(office):
    """Return a command that prints whom `wake-daemon` would act for. The default is @owner."""
    office.machine.env["WAKE_AGENT_IDENTITY"] = "@owner"
    script = office.folder / "whoami.py"
    script.write_text(
        "from wake_daemon.config.settings import load_settings\n"
        "print(f'Acting as {load_settings().acting_seat}.')\n"
    )
    return f"{sys.executable} whoami.py"


def acted_as(model):
    """The seat that the command printed in the newest conversation."""
    return eventually(
        lambda: model.asked and re.findall(r"Acting as (.+?)\.", model.asked[-1].heard)
    )[-1]


class Window:
    """A real program in a tmux pane, and the person at it."""

    def __init__(self, tmux, folder, *command):
        self._tmux = tmux
        size = ("-x", "140", "-y", "45")
        self.pane = tmux("new", "-dP", "-F", "#{pane_id}", *size, "-c", folder, *command)

    def screen(self):
        return self._tmux.screen(self.pane)

    def shows(self, text):
        try:
            eventually(lambda: text in self.screen())
        except AssertionError:
            pytest.fail(f"It never showed {text!r}:\n{self.screen()}")

    def press(self, *keys):
        self._tmux("send-keys", "-t", self.pane, *keys)

    def choose(self, option):
        """A menu ignores keys for a moment after it appears."""

        def is_selected():
            self.press("Down")
            time.sleep(0.3)
            return f"\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} {option}" in self.screen()

        eventually(is_selected)
        self.press("Enter")

    def prompt(self, text):
        self._tmux("set-buffer", text, ";", "paste-buffer", "-p", "-t", self.pane)
        self.shows(text)
        time.sleep(0.5)  # an Enter that comes with pasted text is taken as a newline
        self.press("Enter")

    def kill(self):
        """With `kill -9`, and so is whatever it started, even a server of its own."""
        doomed = [int(self._tmux.shows(self.pane, "pane_pid"))]
        for pid in doomed:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(OSError):
                    doomed += map(int, children.read_text().split())
        for pid in doomed:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class OpenAgent:
    host: str
    headless: tuple  # a command that runs one turn with no window
    command = "touch made"  # one that it must ask for
    question: str  # what it then shows
    second_copy_acts_as = "@owner"

    def start(self, window):
        """Open a window with `window(*command)`, and do in it what `connect` says is left to do."""
        raise NotImplementedError

    @pytest.fixture
    def reopen(self, office, tmux):
        def window(*command):
            windows.append(Window(tmux, office.folder, *command))
            return windows[-1]

        windows, self.office = [], office
        office.set_up(self.host)
        self.whoami = write_whoami(office)
        tmux("new", "-d", "-s", "keeper", "sleep", "3600")
        assert "Warning" not in office.connect("--host", self.host, "--write")
        yield lambda: self.start(window)
        for each in windows:  # pytest shows this if the test fails
            with suppress(Exception):
                print(each.screen())
                each.kill()
        print(self.holder(), office.endings(), read_failures(office.machine.state))
        assert not read_failures(office.machine.state)

    @pytest.fixture
    def window(self, reopen, office, model):
        opened = reopen()
        eventually(self.holder)
        self.before = len(office.turns())
        model.requests.clear()
        return opened

    def holder(self):
        machine = self.office.machine
        return HolderFile(machine.state, machine.graph_path, "@builder").read()

    def ends(self, *endings):
        eventually(lambda: self.office.endings()[self.before :] == list(endings))

    def test_it_reads_its_mail_and_takes_no_second_turn_while_busy(self, window, office, model):
        office.replied(office.send())
        self.ends("completed")
        # Claude Code searches for the mail tools if it is woken while they are still loading.
        assert [step for step in model.steps if step != "search"] == ["check", "reply", "end"]

        replying, ending = model.hold("reply"), model.hold("end")
        office.send()
        replying.reached()
        during = office.send(priority="high")
        assert "busy" in office.machine.run("test-wake", "@builder").stdout
        replying.release()
        assert "Mail for @builder: 1 new message" in ending.reached().heard
        assert office.replies(during)
        at_the_end = office.send()
        ending.release()
        office.replied(at_the_end)
        self.ends("completed", "completed")
        assert "Mail for @builder: 1 unread message" in model.asked[-1].heard
        assert (model.most_at_once, model.asked[-1].heard.count("Wake for @builder")) == (1, 2)

    def test_a_model_error_is_followed_up(self, window, office, model):
        with model.failing("reply"):
            message = office.send()
            self.ends("aborted")
        office.replied(message)
        self.ends("aborted", "completed")
        assert "cut short" in model.asked[-1].heard

    def test_after_a_kill_the_next_copy_is_followed_up(self, window, reopen, office, model):
        replying = model.hold("reply")
        message = office.send()
        replying.reached()
        self.kill(window)
        eventually(lambda: "aborted" in office.endings())
        self.restart(reopen)
        office.replied(message)
        office.idle()
        assert model.asked[-1].mail[-1]["again"]

    def kill(self, window):
        window.kill()

    def restart(self, reopen):
        reopen()

    def test_it_is_woken_after_esc_and_after_a_refusal(self, window, office, model):
        replying = model.hold("reply")
        office.send()
        replying.reached()
        window.press("Escape")
        self.ends("blocked")
        office.replied(office.send())
        self.ends("blocked", "completed")

        window.prompt(f"Run `{self.command}`")
        window.shows(self.question)
        waiting = office.send(priority="high")
        assert "busy" in office.machine.run("test-wake", "@builder").stdout
        window.press("Escape")
        eventually(lambda: any(each["messageId"] == waiting for each in model.asked[-1].mail))
        assert office.endings()[self.before :][:3] == ["blocked", "completed", "blocked"]
        assert not (office.folder / "made").exists()

    def allow(self, window):
        window.shows(self.question)
        time.sleep(0.5)  # a menu ignores keys for a moment after it appears
        window.press("Enter")

    def test_its_shell_acts_as_its_seat(self, window, reopen, office, model):
        window.prompt(f"Run `{self.whoami}`")
        self.allow(window)
        assert acted_as(model) == "@builder"
        self.ends("completed")
        assert office.run(*self.whoami.split()) == "Acting as @owner.\n"
        other = reopen()
        model.requests.clear()
        other.prompt(f"Run `{self.whoami}`")
        self.allow(other)
        assert acted_as(model) == self.second_copy_acts_as

    def test_other_copies_do_not_take_the_wake(self, window, reopen, office, model):
        own = self.holder().agent
        other = reopen()
        office.run(*self.headless)
        office.replied(office.send())
        self.ends("completed")
        other.kill()
        office.replied(office.send())
        self.ends("completed", "completed")
        assert self.holder().agent == own
        # The other copy died between the two wakes, so only the seat's own can have had both.
        assert model.asked[-1].heard.count("Wake for @builder") == 2
