import json
import os
import signal

from tests.hosts.opened import OpenAgent
from tests.support.processes import eventually


class TestOpenCodex(OpenAgent):
    host = "codex"
    headless = ("codex", "exec", "--skip-git-repo-check", "Hello")
    question = "Would you like to run"
    second_copy_acts_as = "@builder"  # all its windows share one process

    def start(self, window):
        is_first = self.holder() is None
        if is_first:  # otherwise it need not ask before it writes in its folder
            config = self.office.machine.home / ".codex/config.toml"
            config.write_text(f'sandbox_mode = "read-only"\n{config.read_text()}')
        codex = window("codex")
        if is_first:
            codex.shows("Trust all and continue")
            codex.choose("2. Trust all and continue")
        codex.shows("Ask Codex")
        codex.prompt("First words")
        codex.shows("Done.")
        if is_first:
            self.office.idle()
        return codex

    def allow(self, window):
        """It runs the command unasked, in a sandbox that has its own process ids."""

    def kill(self, window):
        os.kill(self.holder().agent.process.pid, signal.SIGKILL)  # the server that runs the turn
        window.kill()

    def restart(self, reopen):
        """Nobody opens it again, so the receiver resumes the closed thread."""


def test_a_closed_thread_reads_its_mail_though_nobody_has_trusted_the_hooks(office, model):
    office.set_up("codex")
    events = office.run("codex", "exec", "--json", "--skip-git-repo-check", "First words")
    thread = json.loads(events.splitlines()[0])["thread_id"]
    assert "Warning" not in office.connect("--host", "codex", "--target", thread, "--write")
    office.replied(office.send())
    office.idle()
    assert "First words" in model.asked[-1].heard
    assert office.endings() == ["completed"]


def test_it_reads_its_mail_beside_a_server_of_the_users_that_is_named_mail(office, model):
    office.set_up("codex")
    with (office.machine.home / ".codex/config.toml").open("a") as config:
        config.write('[mcp_servers.mail]\ncommand = "false"\n')
    events = office.run("codex", "exec", "--json", "--skip-git-repo-check", "First words")
    thread = json.loads(events.splitlines()[0])["thread_id"]
    office.connect("--host", "codex", "--target", thread, "--write")
    office.replied(office.send())
    assert "mcp__wakemail" in json.dumps(model.asked[-1].body)


def test_a_thread_that_cannot_be_resumed_is_a_failure(office):
    office.set_up("codex")
    missing = "00000000-0000-7000-8000-000000000000"
    assert "no thread" in office.connect("--host", "codex", "--target", missing, "--write")
    office.machine.run("test-wake", "@builder")
    eventually(lambda: office.endings() == ["aborted"])  # however late Codex finds it out
