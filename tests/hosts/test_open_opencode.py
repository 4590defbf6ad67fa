"""The real opencode, with a session that a person has open."""

import subprocess

import httpx2
import pytest

from tests.hosts.opened import acted_as, write_whoami
from tests.support.processes import eventually, free_port


class Opencode:
    """Its server runs in the home folder, so the project is not the folder that it answers for."""

    def __init__(self, machine):
        self.machine, self.port = machine, str(free_port())
        self.origin = f"http://127.0.0.1:{self.port}"
        self.api = httpx2.Client(
            base_url=self.origin, auth=("opencode", "pw"), timeout=90, trust_env=False
        )

    def start(self):
        command = ["opencode", "serve", "--port", self.port]
        self.process = subprocess.Popen(
            command, env=self.machine.env, cwd=self.machine.home, stdout=subprocess.PIPE
        )
        assert any(b"listening" in line for line in self.process.stdout)

    def kill(self):
        with self.process:
            self.process.kill()

    def type(self, text, **more):
        prompt = {"parts": [{"type": "text", "text": text}], **more}
        self.api.post(f"/session/{self.session}/prompt_async", json=prompt).raise_for_status()


@pytest.fixture
def opencode(office, machine):
    office.set_up("opencode")
    machine.env["OPENCODE_SERVER_PASSWORD"] = "pw"
    real = Opencode(machine)
    real.start()
    try:
        where = {"directory": str(office.folder)}
        real.session = real.api.post("/session", params=where, json={"title": "b"}).json()["id"]
        host = ("--host", "opencode", "--target", real.session, "--server", real.origin)
        office.connect(*host, "--write")
        yield real
    finally:
        real.kill()
        real.api.close()


def test_it_reads_its_mail_and_stays_in_plan(office, model, opencode):
    opencode.type("Think about it.", agent="plan")
    office.idle()
    office.replied(office.send())
    eventually(lambda: office.endings() == ["completed", "completed"])
    assert model.steps == ["end", "check", "reply", "end"]
    assert opencode.api.get(f"/session/{opencode.session}").json()["agent"] == "plan"

    missing = office.connect("--target", "ses_missing")
    assert "has no session ses_missing" in missing
    assert "adapter-failed" in office.machine.run("test-wake", "@builder").stdout


def test_its_shell_acts_as_its_seat(office, model, opencode):
    whoami = write_whoami(office)
    opencode.type(f"Run `{whoami}`")
    assert acted_as(model) == "@builder"
    assert office.run(*whoami.split()) == "Acting as @owner.\n"


def test_it_takes_no_second_turn_while_busy_and_high_mail_joins(office, model, opencode):
    hold = model.hold("reply")
    first = office.send()
    hold.reached()
    assert "seat-busy" in office.machine.run("test-wake", "@builder").stdout
    urgent = office.send(priority="high")
    messages = f"/session/{opencode.session}/message"
    eventually(lambda: "high priority" in opencode.api.get(messages).text)
    hold.release()
    office.replied(first)
    office.replied(urgent)
    assert office.idle()["startedAt"] == office.turns()[0]["startedAt"]
    assert model.most_at_once == 1


def test_a_model_error_is_followed_up_and_a_persons_abort_is_blocked(office, model, opencode):
    model.fail("reply")
    office.replied(office.send())
    eventually(lambda: office.endings() == ["aborted", "completed"])
    assert model.hears("a turn that was cut short")

    hold = model.hold("end")
    opencode.type("Think about it.")
    hold.reached()
    opencode.api.post(f"/session/{opencode.session}/abort", params={"directory": office.folder})
    eventually(lambda: office.endings()[-1])
    assert office.endings() == ["aborted", "completed", "blocked"]


def test_a_killed_server_is_followed_up_once_it_is_back(office, model, opencode):
    hold = model.hold("reply")
    message = office.send()
    hold.reached()
    opencode.kill()
    eventually(lambda: office.endings() == ["aborted"])
    opencode.start()
    office.replied(message)
    eventually(lambda: office.endings() == ["aborted", "completed"])
    assert model.steps == ["check", "reply", "check", "reply", "end"]
