"""The daemon's Ed25519 key: the scheme, the routes that use it, and its loss and rotation."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from standardwebhooks import WebhookAsymmetric, WebhookAsymmetricSigner, WebhookVerificationError
from typer.testing import CliRunner

from tests.support.desk import ACCEPTED, signed_wake, write_manifest
from tests.support.graph import GraphWriter
from tests.support.processes import eventually
from wake_daemon import InvalidWake, verify_wake
from wake_daemon.cli.app import build_app
from wake_daemon.config.settings import load_settings
from wake_daemon.delivery.daemon.dispatcher import Dispatcher
from wake_daemon.errors import ConfigError, Refused
from wake_daemon.hosts.connect.connect import DEFAULT_URL, connect_with_adapter
from wake_daemon.hosts.manifest import read_route
from wake_daemon.mailbox import subscriptions
from wake_daemon.process.clock import wall_clock
from wake_daemon.scheduling.inputs.routes import read_subscription
from wake_daemon.storage.daemon_key import DaemonKey
from wake_daemon.views.wake_test import try_seat
from wake_daemon.wire.signing import signed_headers

SIGNER = WebhookAsymmetricSigner("whsk_" + "B" * 42 + "A=")
OWN, OTHER = "WAKE_SUB:own", "WAKE_SUB:other"
FORGED = (401, "invalid-signature")


def library_wake(now, route=OWN, endpoint=None):
    """The body and headers of a wake that the reference library has signed."""
    wake = signed_wake(now, route=route)
    moment = datetime.fromtimestamp(now // 1000, UTC)
    signature = SIGNER.sign(endpoint or route, wake.event_id, moment, wake.body)
    return wake.body, wake.headers | {"webhook-signature": signature}


def entry(**keys):
    return {"agentIdentity": "@builder", "harnessTargetMetadata": {"adapter": "print"}} | keys


@pytest.fixture
def run(team, monkeypatch):
    monkeypatch.setenv("WAKE_GRAPH_DB", str(team.raw.path))
    monkeypatch.setenv("WAKE_AGENT_IDENTITY", "@ann")

    def call(*words):
        arguments = (
            [words[0], "--json", *words[1:]] if words[0] == "connect" else [*words, "--json"]
        )
        result = CliRunner().invoke(build_app(words[0]), arguments, catch_exceptions=False)
        return json.loads(result.stdout)

    return call


def manifest():
    return json.loads(load_settings().manifest_path.read_text())["routes"]


def metadata(team):
    listed = subscriptions.list_subscriptions(team.ann)
    return [team.raw.properties(each.subscription_id)["harnessTargetMetadata"] for each in listed]


def test_the_library_accepts_our_wake_for_its_own_endpoint_only(run, sink):
    [(route, exported)] = run("connect", "ann", "--host", "print", "--url", sink.url, "--export")[
        "routes"
    ].items()
    assert run("test-wake", "ann")["ok"]
    wake, public_key = sink.next(), exported["publicKey"]
    assert WebhookAsymmetric(route, [public_key]).verify(wake.body, wake.headers) == wake.json
    with pytest.raises(WebhookVerificationError):
        WebhookAsymmetric(OTHER, [public_key]).verify(wake.body, wake.headers)
    assert ("X-Neo-Wake-Signature" in wake.headers, "signingKey" in exported) == (False, False)
    assert (
        WebhookAsymmetricSigner(DaemonKey(load_settings()).path.read_text().strip()).public_key()
        == public_key
    )


def test_verify_wake_takes_a_public_key_and_then_nothing_but_v2a():
    now, key = wall_clock(), SIGNER.public_key()
    body, headers = library_wake(now)
    assert verify_wake(body, headers, key, now_ms=now).subscription_id == OWN
    for given, text, route in [
        (headers | signed_headers(key, "id", body, now), key, OWN),
        (headers | signed_headers(f" {key}", "id", body, now), f" {key}", OWN),
        (headers | {"webhook-timestamp": "1"}, key, OWN),
        (headers | {"webhook-signature": "v2a,é v2a, v2a,AAAA"}, key, OWN),
        (headers, key, OTHER),
        (headers, "whpk_short", OWN),
    ]:
        with pytest.raises(InvalidWake, match="invalid-signature"):
            verify_wake(body, given, text, now_ms=now, subscription_id=route)


async def test_the_receiver_takes_only_v2a_for_the_routes_own_id(desk):
    key = SIGNER.public_key()
    write_manifest(desk.manifest, {OWN: entry(publicKey=key)})
    body, headers = library_wake(desk.now)
    assert await desk.post(body, headers | signed_headers(key, "id", body, desk.now)) == FORGED
    assert await desk.post(*library_wake(desk.now, endpoint=OTHER)) == FORGED
    other_body, other_headers = library_wake(desk.now, OTHER)
    lines = [f"X-Neo-Wake-Subscription-Id: {OWN}", f"Content-Length: {len(other_body)}", "Host: x"]
    lines += [f"{name}: {value}" for name, value in other_headers.items()]
    head = "\r\n".join(["POST /wake HTTP/1.1", *lines, "", ""])
    assert await desk.raw(head.encode() + other_body) == 401
    assert await desk.post(body, headers) == ACCEPTED


@pytest.mark.parametrize(
    "keys", [{}, {"publicKey": "secret"}, {"publicKey": SIGNER.public_key(), "signingKey": "x"}]
)
def test_a_manifest_entry_has_exactly_one_valid_key(keys):
    with pytest.raises(ValueError, match="publicKey"):
        read_route(entry(**keys))


def test_the_mark_is_no_part_of_the_route_and_needs_an_id_without_a_dot():
    def read(node_id, **fields):
        stored = {"agentIdentity": "@a", "harnessTargetMetadata": {"url": DEFAULT_URL} | fields}
        return read_subscription(node_id, stored)

    marked = read(OWN, signatureScheme="v2a")
    assert (marked.problem, marked.route_key) == (None, read(OWN, signingKey="k").route_key)
    assert "dot" in read(f"{OWN}.x", signatureScheme="v2a").problem


def test_a_connected_route_has_no_secret_and_no_command_gives_it_one(team, run):
    route = run("connect", "ann", "--host", "print")["subscriptionId"]
    added = run("subscription", "add", DEFAULT_URL, "--trigger", "PERMISSION_GRANTED")
    subscriptions.update(team.ann, route, None, None, {"coalesceWindow": 5})
    with pytest.raises(Refused, match="key rotate"):
        run("subscription", "rotate-key", route)
    with pytest.raises(Refused, match="signatureScheme"):
        subscriptions.subscribe(
            team.ann, None, None, {"url": DEFAULT_URL, "signatureScheme": "v2a"}
        )
    run("subscription", "remove", route)
    assert metadata(team) == [{"url": DEFAULT_URL, "signatureScheme": "v2a"}] * 2
    [(successor, kept)] = manifest().items()
    assert (successor != route, "signingKey" in kept, "signingKey" in added) == (True, False, False)
    assert kept["publicKey"] == run("key", "sync")["publicKey"]


def test_two_routes_of_a_seat_are_not_taken_for_one(run, tmp_path):
    for port in (1, 2):
        url = f"http://127.0.0.1:{port}/wake"
        exported = run("connect", "ann", "--host", "print", "--url", url, "--export")
        (tmp_path / "route").write_text(json.dumps(exported))
        run("import-route", str(tmp_path / "route"))
    assert len(manifest()) == 2


def test_an_hmac_route_keeps_its_key_until_it_is_moved_over(team, run):
    added = run("subscription", "add", DEFAULT_URL)
    route = added["subscriptionId"]
    with pytest.raises(Refused, match="no route"):
        run("key", "adopt", "ann")
    run("connect", "ann", "--host", "print")
    run("connect", "ann", "--url", "http://127.0.0.1:1/wake")
    assert run("key", "rotate")["updated"] == []
    assert manifest()[route]["signingKey"] == added["signingKey"]
    moved = run("key", "adopt", "ann")
    assert manifest()[route]["publicKey"] == moved["publicKey"]
    assert added["signingKey"] not in str([manifest(), metadata(team)])


@pytest.mark.parametrize("shape", ["neo-5"])
def test_a_route_in_neos_graph_gets_a_key_that_neo_can_sign_with(team, run):
    route = run("connect", "ann", "--host", "print")["subscriptionId"]
    assert manifest()[route]["signingKey"] == metadata(team)[0]["signingKey"]


def test_a_bare_adapter_replaces_an_open_agents_route_and_files(team, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = run("connect", "ann", "--host", "claude-code", "--write")
    routes = manifest()
    route, files = connect_with_adapter(
        team.db, load_settings(), routes, "@ann", "print", DEFAULT_URL, {}
    )
    assert (route, files.changed) == (first["subscriptionId"], first["changedFiles"])
    config = {"graph": str(team.raw.path)}
    key = manifest()[route]["publicKey"]
    assert routes == {route: entry(agentIdentity="@ann", publicKey=key, adapterConfig=config)}


def test_those_who_create_the_key_at_once_get_one_private_file():
    key = DaemonKey(load_settings())
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: key.public_key(), range(8)))) == 1
    assert list(key.path.parent.iterdir()) == [key.path]
    assert stat.S_IMODE(key.path.stat().st_mode) == 0o600


def test_a_damaged_key_is_refused_before_connect_writes(team, run):
    key = DaemonKey(load_settings())
    key.public_key()
    key.path.write_bytes(b"\xff")
    with pytest.raises(ConfigError, match="key rotate"):
        run("connect", "ann", "--host", "print")
    assert metadata(team) == []


@pytest.fixture
async def published(run, tmp_path, monkeypatch):
    """The public key of a daemon that has started once, with a state folder of its own."""
    with monkeypatch.context() as patch:
        patch.setenv("WAKE_STATE_DIR", str(tmp_path / "daemon"))
        async with Dispatcher(load_settings(), wall_clock):
            return DaemonKey(load_settings()).public_key()


@pytest.mark.parametrize("is_another_user", [False, True])
async def test_without_the_daemons_folder_connect_takes_the_published_key(
    published, run, tmp_path, monkeypatch, is_another_user
):
    (tmp_path / "daemon/signing.key").unlink()  # as good as unreadable
    if is_another_user:
        monkeypatch.setenv("WAKE_STATE_DIR", str(tmp_path / "daemon"))
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    route = run("connect", "ann", "--host", "print")["subscriptionId"]
    assert manifest()[route]["publicKey"] == published
    with pytest.raises(ConfigError, match=r"WAKE_STATE_DIR=.*/daemon .* key rotate"):
        run("key", "rotate")
    [step] = (await try_seat(load_settings(), "@ann"))["steps"]
    assert (step["step"], "sudo -u" in step["remedy"]) == ("key", is_another_user)
    assert list(tmp_path.rglob("signing.key")) == []


@pytest.mark.parametrize(("harm", "mend"), [("lose", "sync"), ("damage", "rotate")])
def test_a_harmed_key_is_named_and_one_command_mends_it(machine, sink, harm, mend):
    graph = GraphWriter(machine.graph_path)
    graph.subscribe("@reviewer", url=sink.url)
    receiver = machine.receiver()
    machine.ok("connect", "@builder", "--host", "print", "--url", receiver.url)
    daemon = machine.daemon(WAKE_RETRY_MAX_SECONDS=1)
    path = machine.state / "signing.key"
    secret = path.read_text().strip()
    path.unlink() if harm == "lose" else path.write_text(secret[:-9])
    assert f"wake-daemon key {mend}" in " ".join(machine.run("doctor").stdout.split())
    graph.send()
    eventually(lambda: "key" in machine.run("why", "@builder").stdout)
    for command in (["doctor"], ["test-wake", "@builder"]):
        assert f"wake-daemon key {mend}" in " ".join(machine.run(*command).stdout.split())
    message = graph.send(to="@reviewer")
    assert sink.next().ids == [message]
    assert [each["seat"] for each in machine.json("key", mend)["updated"]] == ["@builder"]
    assert "1 new message" in receiver.stdout.readline()
    assert secret[5:25] not in "".join(daemon.lines) + str(graph.dump())
