"""Sending one wake. Whatever happens on the network comes back as an `Answer`."""

import errno
import os
import re
import socket
from contextlib import suppress
from typing import Any, Self

import aiohttp
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from wake_daemon.config.settings import Settings
from wake_daemon.errors import ConfigError
from wake_daemon.fields import Unreadable, load, mapping
from wake_daemon.process import network
from wake_daemon.process.clock import Clock
from wake_daemon.process.http_client import OnlyStatusKnown, StatusKeepingResponse, exact_url
from wake_daemon.process.logs import log
from wake_daemon.scheduling.inputs.answers import (
    Answer,
    Cause,
    Failure,
    Outcome,
    address_failure,
    read_answer,
)
from wake_daemon.scheduling.inputs.routes import Subscription
from wake_daemon.scheduling.queues.wakes import Wake
from wake_daemon.storage.daemon_key import DaemonKey
from wake_daemon.wire import ed25519

_MAX_REPLY_BYTES = 4096
_MAX_HEADER_BYTES = 32 * 1024  # for each header; past it, only the reply's status counts
_ERROR_CODE = re.compile(r"[a-z][a-z-]{0,39}")


class _AddressRefused(OSError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(errno.EACCES, failure.detail)
        self.failure = failure


class Dispatcher:
    """Posts wakes over one pool of connections, to the addresses that are allowed.

    The daemon's dispatcher also creates its key and publishes the public half. A command that only
    tries a route passes `publishes_key=False`.
    """

    def __init__(self, settings: Settings, clock: Clock, *, publishes_key: bool = True) -> None:
        self._key, self._publishes_key = DaemonKey(settings), publishes_key
        self._published: str | None = None
        self._allowed, self._clock = settings.allowed_networks, clock
        timeout = settings.attempt_timeout_seconds
        self._session = aiohttp.ClientSession(
            # No limit on the pool, or hung receivers would starve the healthy ones. Idle
            # connections are dropped before the 5 s at which many servers close theirs.
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=4,
                socket_factory=self._guarded_socket,
                ssl=network.client_context(settings.certificates),
            ),
            # Connecting has the shorter limit, so that failing at it is known to have sent nothing.
            timeout=aiohttp.ClientTimeout(total=timeout, connect=timeout * 0.8, ceil_threshold=1e9),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            read_bufsize=_MAX_REPLY_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            response_class=StatusKeepingResponse,
            headers={"User-Agent": "wake-daemon", "Accept-Encoding": "identity"},
        )

    async def __aenter__(self) -> Self:
        if self._publishes_key:
            try:
                self._private_key()  # other users need the public key before they can connect
            except ConfigError as error:
                log.warning("key.unusable", error=str(error))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def post(self, leader: Subscription, wake: Wake) -> Answer:
        """Send a wake. A failure is told in our own words, since aiohttp's would hold the URL."""
        try:
            headers = wake.headers | self._signature(leader, wake)
        except ConfigError as fault:
            return Answer(Outcome.FAILED, Failure(Cause.WRONG_KEY, f"not sent: {fault}"))
        try:
            async with self._session.post(
                exact_url(leader.url), data=wake.body, headers=headers, allow_redirects=False
            ) as reply:
                error = None if reply.status < 300 else await _error_code(reply)
                retry_after = reply.headers.get("Retry-After")
                return read_answer(reply.status, error, retry_after, self._clock())
        except OnlyStatusKnown as odd_reply:
            return read_answer(odd_reply.status, None, None, self._clock())
        except aiohttp.ClientConnectorError as error:
            return Answer(Outcome.FAILED, _no_connection(error))
        except aiohttp.ConnectionTimeoutError:
            return Answer(Outcome.FAILED, Failure(Cause.NO_CONNECTION, "no connection: timed out"))
        except ValueError:
            return Answer(Outcome.FAILED, Failure(Cause.MALFORMED_URL, "the url is malformed"))
        except TimeoutError:
            return Answer(Outcome.UNANSWERED, Failure(Cause.NO_ANSWER, "no answer: timed out"))
        except (aiohttp.ClientError, OSError):
            failure = Failure(Cause.NO_ANSWER, "no answer: the connection broke")
            return Answer(Outcome.UNANSWERED, failure)

    def _signature(self, leader: Subscription, wake: Wake) -> dict[str, str]:
        if not leader.uses_daemon_key:
            return {}
        key, now = self._private_key(), self._clock()
        return ed25519.signed_headers(key, leader.id, wake.event_id, wake.body, now)

    def _private_key(self) -> Ed25519PrivateKey:
        """The key that is in the file now. It is published whenever it has changed."""
        key = self._key.read_or_create()
        public_key = ed25519.format_public_key(key)
        if self._publishes_key and public_key != self._published:
            self._published = public_key
            try:
                self._key.publish(key)
            except ConfigError as error:  # only other users need that file, so wakes go on
                log.warning("key.not_published", error=str(error))
        return key

    def _guarded_socket(self, info: tuple[Any, ...]) -> socket.socket:
        """This sees the very address that is dialled, be it resolved or written in the URL."""
        family, kind, protocol, _, address = info
        failure = address_failure(address[0], self._allowed)
        if failure:
            raise _AddressRefused(failure)
        return socket.socket(family, kind, protocol)


async def _error_code(reply: aiohttp.ClientResponse) -> str | None:
    """The status stands even if the body never comes."""
    body = b""
    with suppress(aiohttp.ClientError, TimeoutError, Unreadable):
        while chunk := await reply.content.read(_MAX_REPLY_BYTES - len(body)):
            body += chunk
        code = mapping(load(body)).get("error")
        if isinstance(code, str) and _ERROR_CODE.fullmatch(code):
            return code
    return None


def _no_connection(error: aiohttp.ClientConnectorError) -> Failure:
    if isinstance(error, aiohttp.ClientSSLError):
        cause = f"the TLS handshake or certificate failed: {network.cause_of(error.__cause__)}"
    elif isinstance(error.os_error, _AddressRefused):
        return error.os_error.failure
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        cause = "the host name does not resolve"
    else:
        cause = os.strerror(error.errno).lower() if error.errno else "every address failed"
    return Failure(Cause.NO_CONNECTION, f"no connection: {cause}")
