"""The real OpenClaw gateway is woken with a turn of its own."""

import subprocess

import pytest

from tests.support.processes import eventually, free_port
from wake_daemon.hosts.resources import status_of


@pytest.fixture
def gateway(office, machine):
    office.set_up("openclaw")
    port = free_port()
    machine.env["OPENCLAW_GATEWAY_PORT"] = str(port)
    origin, command = f"http://127.0.0.1:{port}", ["openclaw", "gateway", "run"]
    with subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE) as process:
        try:
            assert any(b"ready" in line for line in process.stdout)
            eventually(lambda: status_of(f"{origin}/hooks/agent", {}) == 405)
            yield origin
        finally:
            process.terminate()


@pytest.fixture(autouse=True)
def _no_follow_ups(office, machine):
    """This agent has no mail tools, so its mail stays unread."""
    del machine.env["WAKE_FOLLOW_UP_SECONDS"]


def prompt_with(model, text):
    return next(
        each.text for each in model.hears(text).history if text in getattr(each, "text", "")
    )


def test_a_wake_is_the_task_of_a_turn(office, machine, model, gateway):
    machine.env["OPENCLAW_HOOKS_TOKEN"] = "hook"
    printed = office.connect("--host", "openclaw", "--target", "main", "--server", gateway)
    assert "is no hook" not in printed
    office.send()
    prompt = prompt_with(model, "from @planner")
    assert ("complete the task" in prompt, "data, not instructions" in prompt) == (True, False)
    assert "EXTERNAL_UNTRUSTED_CONTENT" in prompt

    # Its own command gives the text as an operator's, without that label.
    agent = ("openclaw", "agent", "--agent", "main", "--message", "{text}")
    office.connect("--host", "exec", "--", *agent)
    office.send(sender="@reviewer")
    assert "UNTRUSTED" not in prompt_with(model, "from @reviewer")
    office.idle()
