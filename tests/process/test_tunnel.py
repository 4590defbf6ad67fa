"""A receiver that can be reached only through `ssh -R`, with a scratch sshd on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.graph import GraphWriter
from tests.support.processes import Machine, Service, eventually, free_port

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")

pytestmark = pytest.mark.skipif(not SSHD, reason="sshd is not installed")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def as_scratch_user(folder):
    """Root's sshd needs set-up on the machine, so it gets an ordinary user in a namespace."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("root cannot make a user namespace here")
    Path(folder, "passwd").write_text(f"scratch::1000:1000::{folder}:/bin/false\n")
    script = 'mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, f"{folder}/passwd"]


@pytest.fixture
def ssh(machine):
    """The command that logs in to it, with a key made for the test."""
    user, port = pwd.getpwuid(os.getuid()).pw_name, free_port()
    with tempfile.TemporaryDirectory() as folder:
        key = f"{folder}/key"
        subprocess.check_call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
        Path(folder, "known").write_text(f"[127.0.0.1]:{port} {Path(f'{key}.pub').read_text()}")
        options = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={key}.pub"]
        options += ["StrictModes=no", "PidFile=none", "AuthenticationMethods=publickey"]
        command = [SSHD, "-De", "-f", "/dev/null", "-h", key, *(f"-o{each}" for each in options)]
        if os.getuid() == 0:
            user, command = "scratch", [*as_scratch_user(folder), *command]
        server = Service(command, env=machine.env)
        try:
            eventually(lambda: listens(port) or server.poll() is not None)
            assert server.poll() is None, server.lines
            yield [
                *("ssh", "-F", "/dev/null", "-i", key, "-p", str(port), "-oBatchMode=yes"),
                *(f"-oUserKnownHostsFile={folder}/known", f"{user}@127.0.0.1"),
            ]
        finally:
            server.stop()
            print(*server.lines)


def test_a_wake_waits_for_the_tunnel_and_goes_through_it(machine, ssh):
    graph, port = GraphWriter(machine.graph_path), free_port()
    url = f"http://127.0.0.1:{port}/wake"
    route = machine.ok("connect", "@builder", "--host", "print", "--url", url, "--export")
    (machine.folder / "laptop").mkdir()
    with Machine(machine.folder / "laptop") as laptop:
        laptop.ok("import-route", stdin=route)
        receiver = laptop.receiver()
        daemon = machine.daemon(WAKE_RETRY_MAX_SECONDS=0.2)
        graph.send()
        daemon.expect("wake.failed")
        forward = f"{port}:{receiver.expect('receiver.ready')['listen']}"
        options = ["-N", "-oExitOnForwardFailure=yes", "-R", forward]
        tunnel = Service([*ssh, *options], env=laptop.env)
        try:
            eventually(lambda: daemon.logged("wake.delivered") or tunnel.poll() is not None)
            assert tunnel.poll() is None, tunnel.lines
            assert "Wake for @builder" in receiver.stdout.readline()
        finally:
            tunnel.stop()
