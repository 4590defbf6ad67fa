"""Sending one wake. Whatever happens on the network comes back as an `Answer`."""

import errno
import os
import re
import socket
from contextlib import suppress
from typing import Any, Self

import aiohttp

from wake_daemon.config.settings import Settings
from wake_daemon.fields import Unreadable, load, mapping
from wake_daemon.process import network
from wake_daemon.process.clock import Clock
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

_MAX_REPLY_BYTES = 4096
_ERROR_CODE = re.compile(r"[a-z][a-z-]{0,39}")


class _AddressRefused(OSError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(errno.EACCES, failure.detail)
        self.failure = failure


class Dispatcher:
    """Posts wakes over one pool of connections, to the addresses that are allowed."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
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
            headers={"User-Agent": "wake-daemon", "Accept-Encoding": "identity"},
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def post(self, leader: Subscription, wake: Wake) -> Answer:
        """The exceptions' own texts hold the URL, so each is put in words of ours."""
        try:
            async with self._session.post(
                leader.url, data=wake.body, headers=wake.headers, allow_redirects=False
            ) as reply:
                error = None if reply.status < 300 else await _error_code(reply)
                retry_after = reply.headers.get("Retry-After")
                return read_answer(reply.status, error, retry_after, self._clock())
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
