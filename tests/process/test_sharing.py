"""The daemon and the receiver as context managers, in the process of the test."""

import anyio
import pytest

from tests.support.desk import TEXT, entry, write_manifest
from tests.support.graph import GraphWriter
from tests.support.processes import eventually
from wake_daemon.config.settings import load_settings
from wake_daemon.delivery.daemon.service import running_daemon
from wake_daemon.delivery.receiver.service import running_receiver
from wake_daemon.process.network import Address, address_of, listen
from wake_daemon.server.app import serving_wakes
from wake_daemon.storage.state.history import daemon_is_running


@pytest.fixture
def settings(machine, monkeypatch, logs):
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    return load_settings()


async def test_both_services_share_a_process_and_deliver_a_wake(settings, tmp_path, logs, capfd):
    graph, manifest = GraphWriter(settings.graph_path), tmp_path / "manifest.json"
    write_manifest(manifest, {})
    listener = listen(Address("127.0.0.1", 0))
    async with (
        running_receiver(settings, manifest) as receiver,
        serving_wakes(receiver, listener),
        running_daemon(settings) as daemon,
    ):
        await daemon.wait_until_ready()
        subscription = graph.subscribe("@builder", url=f"http://{address_of(listener)}/wake")
        write_manifest(manifest, {subscription: entry("print")})
        graph.send()
        await anyio.to_thread.run_sync(
            eventually, lambda: any(line["event"] == "wake.delivered" for line in logs)
        )
    assert capfd.readouterr().out == f"{TEXT}\n"
    assert {"daemon.stopped", "receiver.stopped"} <= {line["event"] for line in logs}


async def test_asking_in_process_whether_the_daemon_runs_leaves_its_lock_held(settings, machine):
    async with running_daemon(settings):
        assert daemon_is_running(settings.state_dir)
        seen_from_outside = await anyio.to_thread.run_sync(machine.json, "status")
        assert seen_from_outside["running"] is True
    assert not daemon_is_running(settings.state_dir)
