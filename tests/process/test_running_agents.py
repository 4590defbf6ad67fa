"""An agent that we run, with real processes all round it and the real mail server."""

import anyio

from tests.support.graph import GraphWriter
from tests.support.processes import eventually, free_port
from tests.support.standin import turns_in
from wake_daemon.config.settings import load_settings
from wake_daemon.views.wake_test import try_seat


def test_an_agent_reads_its_mail_and_outlasts_its_receivers(machine, script):
    def endings():
        return [turn["terminalState"] for turn in turns_in(graph.db)]

    def wake():
        eventually(lambda: anyio.run(try_seat, load_settings(), "@builder")["ok"])

    port = free_port()
    reading = [["mail", "check_inbox"], ["say", "Read \x1b[2Jit.\n"]]
    script.write([*reading, ["spawn"], ["hang"]], [["spawn"], ["hang"]])
    graph = GraphWriter(machine.graph_path)
    options = ["--url", f"http://127.0.0.1:{port}/wake", "--host", "acp"]
    machine.ok("connect", "@builder", *options, "--", *script.command)
    graph.send(subject="Paint the shed")
    assert "has no transcript yet" in machine.run("transcript", "@builder").stderr

    receiver = machine.receiver(port=port)
    wake()
    eventually(lambda: script.events("hanging"))
    assert "Paint the shed" in str(script.events("mail"))
    receiver.kill()
    receiver.finish()
    assert (len(script.living()), endings()) == (2, [None])

    machine.let_stops_finish()
    receiver = machine.receiver(port=port)
    assert (script.living(), endings()) == ([], ["aborted"])
    wake()
    eventually(lambda: len(script.events("hanging")) == 2)
    assert [each["sessionId"] for each in script.events("session/prompt")] == ["s1", "s1"]
    assert receiver.stop() == 0
    assert (script.living(), endings()) == ([], ["aborted", "aborted"])

    shown = machine.ok("transcript", "@builder")
    assert "tool completed: check_inbox\n    Read  [2Jit.\n" in shown
    assert "turn aborted: the receiver stopped" in shown
