import json
import re
import shutil
import stat

import pytest

from tests.support.desk import write_manifest
from tests.support.graph import GraphWriter
from tests.support.processes import eventually, free_port

AGENT = "[ -e busy ] && exit 75; cat >> wakes; echo >> wakes"


@pytest.fixture
def graph(machine):
    return GraphWriter(machine.graph_path)


@pytest.fixture
def manifest(machine):
    return machine.home / ".config/wake-daemon/manifest.json"


def connect_agent(machine, manifest, url):
    """With a long grace, so that a slow shell's exit status still decides the answer."""
    machine.ok("connect", "@builder", "--url", url, "--host", "exec", "--", "sh", "-c", AGENT)
    routes = json.loads(manifest.read_text())["routes"]
    for route in routes.values():
        route["adapterConfig"] |= {"graceMs": 60_000, "attemptTimeoutMs": 600_000}
    write_manifest(manifest, routes)


def wakes(machine):
    path = machine.home / "wakes"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line)["payload"]["sourceEventIds"] for line in lines]


def test_a_program_in_tmux_is_woken_by_send(machine, tmux):
    tmux.agent("builder")
    url = machine.receiver().url
    machine.daemon()
    host = ("--host", "tmux", "--target", "builder", "--server", tmux.socket)
    machine.ok("connect", "@builder", "--family", "claude", "--url", url, *host)
    machine.ok("send", "@builder", "Hello", "--as", "@builder")
    eventually(lambda: "".join(tmux.reads("builder")).endswith("\r"))
    assert "Wake for @builder: 1 new message" in tmux.reads("builder")[0]


def test_a_busy_spell_ends_in_one_wake_with_only_the_unread_mail(machine, graph, manifest):
    connect_agent(machine, manifest, machine.receiver().url)
    (machine.home / "busy").touch()
    first, second = graph.send(), graph.send()
    daemon = machine.daemon()
    daemon.expect("route.busy")
    third = graph.send()
    eventually(lambda: machine.json("status")["lag"] == 0)
    graph.read(first)
    daemon.expect("wake.suppressed")
    (machine.home / "busy").unlink()
    daemon.expect("wake.delivered")
    assert eventually(lambda: wakes(machine)) == [[second, third]]


def test_the_record_survives_kill_9(machine, graph, manifest):
    port = free_port()
    receiver = machine.receiver(port=port)
    connect_agent(machine, manifest, receiver.url)
    message = graph.send()
    daemon = machine.daemon()
    daemon.expect("wake.delivered")
    for service in (daemon, receiver):
        service.kill()
        service.wait()
    receiver = machine.receiver(port=port)
    (machine.home / "fresh").mkdir()
    shutil.copy(machine.state / "signing.key", machine.home / "fresh")
    machine.daemon(WAKE_STATE_DIR=machine.home / "fresh", WAKE_GRAPH_DB=graph.path)
    receiver.expect("wake.duplicate")
    assert (wakes(machine), receiver.stop()) == ([[message]], 0)


def test_connecting_again_changes_nothing_and_keeps_hand_edits(machine, graph, manifest):
    connect = ("connect", "@builder", "--host", "tmux", "--target", "builder")
    assert machine.json(*connect)["changed"] is True
    assert stat.S_IMODE(manifest.stat().st_mode) == 0o600
    manifest.write_text(manifest.read_text().replace('"graph":', '"attemptTimeoutMs": 5, "graph":'))
    before = (graph.dump(), manifest.read_bytes())
    assert machine.json(*connect)["changed"] is False
    assert (graph.dump(), manifest.read_bytes()) == before


def test_a_refused_connect_writes_nothing(machine, graph, manifest):
    before = graph.dump()
    for arguments, cause in [
        (("@builder", "--host", "tmux"), "needs --target"),
        (("@builder", "--host", "tmux", "--target", "a;"), "tmuxSession"),
        (("@new", "--family", "x", "--host", "print", "--url", "nope"), "http or https"),
        (("@builder", "--host", "print", "--target", "x"), "takes no --target"),
        (("@buidler", "--host", "print"), "Did you mean @builder"),
    ]:
        result = machine.run("connect", *arguments)
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
    assert (graph.dump(), manifest.exists()) == (before, False)


def test_a_route_travels_through_a_pipe_and_test_wake_names_each_fault(machine, graph, manifest):
    def failing_step():
        result = machine.run("test-wake", "@builder", "--json")
        steps = [step["step"] for step in json.loads(result.stdout)["steps"] if not step["ok"]]
        assert result.returncode == len(steps)
        return steps

    port, far = free_port(), {"WAKE_GRAPH_DB": "/no/graph/here"}
    assert failing_step() == ["subscription"]
    url = f"http://127.0.0.1:{port}/wake"
    exported = machine.ok("connect", "@builder", "--host", "print", "--url", url, "--export")
    assert (manifest.exists(), failing_step()) == (False, ["connection"])
    receiver = machine.receiver(port=port, **far)
    assert failing_step() == ["route"]
    machine.ok("import-route", stdin=re.sub(r"whpk_.{8}", "whpk_AAAAAAAA", exported), **far)
    assert failing_step() == ["signature"]
    machine.ok("import-route", stdin=exported.replace('"print"', '"wait"'), **far)
    assert failing_step() == ["agent"]
    machine.ok("import-route", stdin=exported, **far)
    assert failing_step() == []
    assert (
        receiver.stdout.readline() == "Wake for @builder: 1 test wake. Use the check_inbox tool.\n"
    )


def test_the_receiver_refuses_to_start_wrongly(machine, sink):
    for arguments, code, cause in [
        (("--manifest", "missing.json"), 78, "cannot read"),
        (("--listen", "8787"), 78, "HOST:PORT"),
        (("--listen", f"127.0.0.1:{sink.server_port}"), 1, "Address already in use"),
    ]:
        result = machine.run("receive", *arguments)
        assert (result.returncode, result.stderr.count("\n"), cause in result.stderr) == (
            code,
            1,
            True,
        )


def test_connecting_differently_replaces_the_route_and_disconnect_ends_it(machine, graph, manifest):
    first = machine.json("connect", "@builder", "--host", "print", "--subjects")
    url = f"http://127.0.0.1:{free_port()}/wake"
    second = machine.json("connect", "@Builder", "--family", "gpt", "--host", "print", "--url", url)
    [route] = json.loads(manifest.read_text())["routes"].values()
    assert (second["subscriptionId"], [*route["adapterConfig"]]) == (
        first["subscriptionId"],
        ["graph"],
    )
    listed = machine.json("subscription", "list", "--as", "@builder")["subscriptions"]
    assert [each["harnessTargetMetadata"]["url"] for each in listed] == [url, url]
    graph.delete(first["subscriptionId"])
    assert "no longer has" in " ".join(machine.run("doctor").stdout.split())
    assert machine.json("disconnect", "@builder")["removed"] == 1
    assert json.loads(manifest.read_text())["routes"] == {}


def test_connecting_again_keeps_the_policy_that_is_left_out(machine, graph):
    command = ("connect", "@builder", "--host", "print")
    machine.ok(*command, "--pace", "prompt", "--follow-up", "300", "--max-wakes", "60")
    machine.ok(*command, "--max-wakes", "0")
    found = machine.json("subscription", "list", "--as", "@builder")["subscriptions"]
    policy = {"pace": "prompt", "followUp": 300, "maxWakesPerHour": 0}
    assert [policy.items() <= each["harnessTargetMetadata"].items() for each in found] == [True] * 2
