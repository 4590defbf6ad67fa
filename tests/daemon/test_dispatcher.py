import time
from ipaddress import ip_network
from types import SimpleNamespace

import pytest

from tests.support.processes import free_port
from tests.support.sink import PATIENCE, hang, hang_up, reply
from wake_daemon.config.settings import load_settings
from wake_daemon.delivery.daemon.dispatcher import Dispatcher
from wake_daemon.scheduling.inputs.answers import Answer, Cause, Failure, Outcome
from wake_daemon.scheduling.queues.wakes import Wake

WAKE = Wake("id", b"{}", {"Content-Type": "application/json"}, [])


async def post(url, allowed=(), limit=PATIENCE):
    paths = {"state_dir": load_settings().state_dir, "graph_path": load_settings().graph_path}
    settings = SimpleNamespace(
        attempt_timeout_seconds=limit, allowed_networks=allowed, certificates={}, **paths
    )
    async with Dispatcher(settings, lambda: 0) as dispatcher:
        return await dispatcher.post(SimpleNamespace(url=url, uses_daemon_key=False), WAKE)


def failed(cause, detail, outcome=Outcome.FAILED, retry_after=0):
    return Answer(outcome, Failure(cause, detail), retry_after)


def drip(start):
    def respond(handler):
        handler.wfile.write(start)
        while not handler.server.closing.is_set():
            handler.wfile.write(b"x")
            time.sleep(0.02)

    return respond


@pytest.mark.parametrize(
    ("respond", "answer"),
    [
        (reply(204), Answer(Outcome.DELIVERED)),
        (
            reply(503, {"error": "seat-busy"}, Retry_After=2),
            failed(Cause.BUSY, "HTTP 503 seat-busy", Outcome.BUSY, 2000),
        ),
        (reply(503, b"<html>"), failed(Cause.REFUSED, "HTTP 503")),
        (reply(500, {"error": "seat-busy"}), failed(Cause.BUSY, "HTTP 500 seat-busy")),
        (reply(400, {"error": "You said: Hello"}), failed(Cause.REFUSED, "HTTP 400")),
        (reply(500, b"x" * 5_000_000), failed(Cause.REFUSED, "HTTP 500")),
        (reply(410), failed(Cause.GONE, "HTTP 410", Outcome.GONE)),
        (reply(307, Location="/other"), failed(Cause.REFUSED, "HTTP 307")),
        (hang_up, failed(Cause.NO_ANSWER, "no answer: the connection broke", Outcome.UNANSWERED)),
    ],
)
async def test_each_reply_becomes_an_answer(sink, respond, answer):
    sink.script = [respond]
    assert await post(sink.url) == answer
    assert sink.next().body == b"{}"
    assert sink.requests.empty()


@pytest.mark.parametrize(
    ("respond", "outcome"),
    [
        (hang, Outcome.UNANSWERED),
        (drip(b"HTTP/1.1 200 OK\r\nSlow: "), Outcome.UNANSWERED),
        (drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"), Outcome.DELIVERED),
        (drip(b"HTTP/1.1 500 No\r\nContent-Length: 9999\r\n\r\n"), Outcome.FAILED),
    ],
)
async def test_the_timeout_covers_the_whole_request(sink, respond, outcome):
    sink.paths["/wake"] = respond
    # On a loaded machine a short limit can pass before the sink has begun to reply.
    for limit in (0.5, 2, 8):
        answer = await post(sink.url, limit=limit)
        if answer.outcome is outcome:
            break
    assert answer.outcome is outcome


async def test_no_connection_is_a_plain_failure_that_names_no_url():
    answer = await post(f"http://user:secret@127.0.0.1:{free_port()}/?token=secret")
    assert answer == failed(Cause.NO_CONNECTION, "no connection: connection refused")


async def test_a_failed_handshake_sent_nothing(sink):
    assert (await post(sink.url.replace("http:", "https:"))).outcome is Outcome.FAILED


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_guard_sees_literal_and_resolved_addresses(sink, host):
    answer = await post(f"http://{host}:{sink.server_port}/", [ip_network("127.9.0.0/16")])
    assert answer.failure.detail == "no connection: the address is outside WAKE_ALLOWED_NETWORKS"
    assert sink.requests.empty()


async def test_proxy_variables_are_ignored(sink, monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    assert (await post(sink.url)).outcome is Outcome.DELIVERED
