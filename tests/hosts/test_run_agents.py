"""Each real agent, run by the receiver. Agents are slow to start, so each gets one long story."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.hosts.dialects import TOKENS_IN, TOKENS_OUT, Blank, Call, Tool
from tests.support.processes import eventually
from wake_daemon.sandbox.access import SETTINGS

HOSTS = ["opencode", "claude-code", "codex", "gemini"]


def processes():
    """The parent of each living process. The tests have a process namespace of their own."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent, *_ = stat.read_text().rpartition(")")[2].split()
            if state != "Z":
                parents[int(stat.parent.name)] = int(parent)
    return parents


class Story:
    def __init__(self, office, host, *options):
        self.office, self.model, self.host = office, office.model, host
        office.set_up(host)
        office.connect("--host", host, "--run", *options)
        self.before_the_agent = set(processes())
        self.messages = []
        self._turns_seen = 0

    def send(self, body="Please look at this.", **properties):
        """Each message has a sender of its own, so that the daemon sees no loop to cut."""
        sender = self.office.graph.seat(f"@sender{len(self.messages)}")
        self.messages.append(self.office.send(body, sender, **properties))
        return self.messages[-1]

    def endings_until_answered(self, message):
        """How the turns ended that came since this was last asked."""
        self.office.replied(message)
        self.office.idle()
        endings = self.office.endings()[self._turns_seen :]
        self._turns_seen += len(endings)
        return endings

    def given(self, message):
        """For each time that the model was given the message, whether it was marked `again`."""
        mail = self.model.asked[-1].mail
        return [each.get("again", False) for each in mail if each["messageId"] == message]

    def refusals(self):
        return [each for each in self.office.mail_to("@owner") if "approval" in each["subject"]]

    def agent_processes(self):
        return {
            pid: parent for pid, parent in processes().items() if pid not in self.before_the_agent
        }


def reads_its_mail_and_replies(story):
    assert story.endings_until_answered(story.send()) == ["completed"]
    assert story.model.steps == ["check", "reply", "end"]
    placeholders = {".git", *SETTINGS}
    assert {each.name for each in story.office.folder.iterdir()} <= placeholders

    calls = 1 if story.host == "opencode" else 3  # it reports only its last model call
    used = {"input": TOKENS_IN, "output": TOKENS_OUT, "total": TOKENS_IN + TOKENS_OUT}
    assert story.office.turns()[-1]["tokens"] == {name: calls * used[name] for name in used}
    transcript = story.office.machine.ok("transcript", "@builder")
    assert "check_inbox" in transcript
    assert "Done." in transcript


def takes_no_second_turn_while_busy(story):
    hold = story.model.hold("reply")
    story.send()
    hold.reached()
    second = story.send()
    eventually(lambda: "busy" in story.office.machine.ok("why", second))
    assert story.office.endings()[-2:] == ["completed", None]
    hold.release()
    assert story.endings_until_answered(second) == ["completed", "completed"]


def gets_high_mail_without_losing_work(story):
    hold = story.model.hold("reply")
    first = story.send()
    hold.reached()
    urgent = story.send(priority="high")
    can_join = story.host != "gemini"
    if can_join:
        eventually(lambda: "joined the turn" in story.office.machine.ok("transcript", "@builder"))
    else:
        story.office.daemon.expect("route.busy")
    hold.release()
    assert story.endings_until_answered(urgent) == ["completed"] * (1 if can_join else 2)
    assert not hold.was_abandoned
    assert story.office.replies(first)


def is_followed_up_after_a_model_error(story):
    for step, given in (("check", [False]), ("reply", [False, True])):
        with story.model.failing(step):
            message = story.send()
            eventually(lambda: story.office.endings()[-1] == "aborted")
        assert story.endings_until_answered(message) == ["aborted", "completed"]
        assert story.given(message) == given


def is_refused_a_shell_command(story):
    for name in ("first", "second"):
        message = story.send(f"Run `touch {name}`")
        assert story.endings_until_answered(message) == ["completed"]
        assert not (story.office.folder / name).exists()
    assert story.model.steps.count("shell") >= 2
    (told,) = story.refusals()
    assert "`execute`" in told["bodyText"]


def goes_on_after_a_kill(story):
    hold = story.model.hold("reply")
    message = story.send()
    hold.reached()
    tree = story.agent_processes()
    # The receiver's other child is the agent's mail server.
    children = (pid for pid in tree if tree[pid] == story.office.receiver.pid)
    (top,) = (
        pid for pid in children if "sandbox.warden" in Path(f"/proc/{pid}/cmdline").read_text()
    )
    os.kill(top, signal.SIGKILL)
    assert story.endings_until_answered(message) == ["aborted", "completed"]
    assert story.given(message)[-1] is True
    assert story.given(story.messages[0]) == [False]  # so it is the same conversation
    assert not tree.keys() & processes().keys()


def runs_a_shell_command_once_allowed(story):
    story.office.connect("--host", story.host, "--run", "--allow", "execute")
    message = story.send("Run `printenv WAKE_AGENT_IDENTITY > seat`")
    assert story.endings_until_answered(message) == ["completed"]
    assert (story.office.folder / "seat").read_text() == "@builder\n"
    assert len(story.refusals()) == 1


def leaves_no_process_behind(story):
    hold = story.model.hold("reply")
    # Gemini CLI ends a command's process group with it, so `setsid` needs a moment to get away.
    story.send("Run `setsid -f sleep 600 > sleep.log 2>&1; sleep 1`")
    hold.reached()
    programs = [Path(f"/proc/{pid}/comm").read_text() for pid in story.agent_processes()]
    assert "sleep\n" in programs
    assert story.office.receiver.stop() == 0
    assert story.agent_processes() == {}
    assert sorted(each.name for each in story.office.folder.iterdir()) == ["seat", "sleep.log"]
    assert story.office.endings()[-1] == "aborted"


@pytest.mark.parametrize("host", HOSTS)
def test_an_agent_that_we_run(office, model, host):
    story = Story(office, host)
    reads_its_mail_and_replies(story)
    takes_no_second_turn_while_busy(story)
    gets_high_mail_without_losing_work(story)
    is_followed_up_after_a_model_error(story)
    is_refused_a_shell_command(story)
    goes_on_after_a_kill(story)
    runs_a_shell_command_once_allowed(story)
    assert [len(office.replies(each)) for each in story.messages] == [1] * len(story.messages)
    assert model.most_at_once == 1
    leaves_no_process_behind(story)


def test_opencode_cannot_hang_its_turn_with_a_subagent(office, model):
    story = Story(office, "opencode")
    job = {"description": "Help", "prompt": "Run `touch helped`", "subagent_type": "general"}
    hold = model.hold("reply")
    with model.answering("reply", Call(Tool("task"), job)):
        message = story.send()
        hold.reached()
    hold.release()
    assert story.endings_until_answered(message) == ["completed"]
    assert "task" not in [tool.name for tool in model.asked[0].tools]


def test_claude_code_hits_a_limit_in_a_turn_of_its_own(office, model):
    story = Story(office, "claude-code")
    office.connect("--host", "claude-code", "--run", "--allow", "execute")
    command = "until test -e go; do sleep 0.1; done"
    in_background = Call(Tool("Bash"), {"command": command, "run_in_background": True})
    with model.answering("shell", in_background):
        assert story.endings_until_answered(story.send(f"Run `{command}`")) == ["completed"]
    with model.failing("end", status=429):
        (office.folder / "go").touch()
        eventually(lambda: any(office.endings()[1:]))
    assert office.endings()[:2] == ["completed", "aborted"]


def test_gemini_fails_by_a_blocked_answer_but_not_by_having_no_more_to_say(office, model):
    story = Story(office, "gemini")
    with model.answering("end", Blank("STOP")):
        assert story.endings_until_answered(story.send()) == ["completed"]
    for step, reason in (("check", "STOP"), ("reply", "SAFETY"), ("reply", None)):
        before = len(office.endings())
        with model.answering(step, Blank(reason)):
            message = story.send()
            eventually(lambda before=before: any(office.endings()[before:]))
        assert story.endings_until_answered(message) == ["aborted", "completed"]
