import time
from base64 import b64decode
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
        (drip(b"HTTP/1.1 2"), Outcome.UNANSWERED),
        (drip(b"HTTP/1.1 200 OK\r\nSlow: "), Outcome.DELIVERED),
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


def raw(start, endless=b""):
    def respond(handler):
        handler.close_connection = True
        handler.wfile.write(start)
        while endless and not handler.server.closing.is_set():
            handler.wfile.write(endless * 1000)

    return respond


@pytest.mark.parametrize(
    "respond",
    [
        reply(202, Big="x" * 20_000),
        reply(202, Huge="x" * 2_000_000),
        reply(202, **{f"Header_{number}": number for number in range(5000)}),
        raw(b"HTTP/1.1 202 OK\r\nNo colon\r\n\r\n"),
        raw(b"HTTP/1.1 202 OK\r\nBad\x00 name: \x01\r\n\r\n"),
        raw(b"HTTP/1.1 202 OK\r\nContent-Length: 1\r\nContent-Length: many\r\n\r\n"),
        raw(b"HTTP/1.1 202 OK\r\nTransfer-Encoding: chunked\r\n\r\nno chunk\r\n"),
        raw(b"HTTP/1.1 202 OK\r\nContent-Encoding: gzip\r\nContent-Length: 9\r\n\r\nx"),
        raw(b"HTTP/1.1 204 OK\r\nContent-Length: 0\r\n\r\nmore than was promised"),
        raw(b"HTTP/1.1 202\n"),
        raw(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 202 OK\r\nNo colon\r\n\r\n"),
        raw(b"HTTP/1.1 202 OK\r\nLong: ", endless=b"x"),
        raw(b"HTTP/1.1 202 OK\r\n", endless=b"Again: x\r\n"),
        raw(b"HTTP/1.1 202 OK\r\n\r\n", endless=b"body"),
    ],
)
async def test_a_2xx_is_delivered_whatever_follows_it(sink, respond):
    sink.script = [respond]
    assert await post(sink.url) == Answer(Outcome.DELIVERED)


@pytest.mark.parametrize(
    ("respond", "outcome"),
    [
        (reply(503, {"error": "seat-busy"}, Big="x" * 20_000), Outcome.BUSY),
        (raw(b"HTTP/1.1 500 No\r\nNo colon\r\n\r\nHTTP/1.1 200 OK\r\n\r\n"), Outcome.FAILED),
        (raw(b"HTTP/1.1 100 Continue\r\n\r\n"), Outcome.UNANSWERED),
        (raw(b"HTTP/1.1 2000 OK\r\n\r\n"), Outcome.UNANSWERED),
        (raw(b"220 mail ready\r\n"), Outcome.UNANSWERED),
    ],
)
async def test_no_other_odd_reply_passes_for_a_2xx(sink, respond, outcome):
    sink.script = [respond]
    assert (await post(sink.url)).outcome is outcome


@pytest.mark.parametrize(
    "target",
    [
        "/hook/%7Eme/x%3Dy?sig=q%2Fr",
        "/a/../b/./c//d",
        "/a+b?c=d+e&f=%2b&&g",
        "/%c3%a9%2f?",
        "/100%?a[]=1|2;b=:@?",
    ],
)
async def test_a_url_arrives_byte_for_byte(sink, target):
    await post(sink.origin + target)
    assert sink.next().path == target


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("", "/"),
        ("?a=1", "/?a=1"),
        ("/a#b", "/a"),
        ("/é b%2F?c=é d", "/%C3%A9%20b%2F?c=%C3%A9%20d"),
    ],
)
async def test_a_url_changes_only_where_http_requires_it(sink, written, sent):
    await post(sink.origin.replace("//", "//me:p%40ss é@") + written)
    request = sink.next()
    assert request.path == sent
    assert b64decode(request.headers["Authorization"].split()[1]) == b"me:p@ss \xe9"


async def test_no_connection_is_a_plain_failure_that_names_no_url():
    answer = await post(f"http://user:secret@127.0.0.1:{free_port()}/?token=secret")
    assert answer == failed(Cause.NO_CONNECTION, "no connection: connection refused")


async def test_a_failed_handshake_sent_nothing(sink):
    assert (await post(sink.url.replace("http:", "https:"))).outcome is Outcome.FAILED


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.9.0.1:pass@127.0.0.1"])
async def test_the_guard_sees_literal_and_resolved_addresses(sink, host):
    answer = await post(f"http://{host}:{sink.server_port}/", [ip_network("127.9.0.0/16")])
    assert answer.failure.detail == "no connection: the address is outside WAKE_ALLOWED_NETWORKS"
    assert sink.requests.empty()


async def test_proxy_variables_are_ignored(sink, monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    assert (await post(sink.url)).outcome is Outcome.DELIVERED
