"""Two corrections to aiohttp's client: it rewrites URLs, and it discards a reply that is odd."""

import asyncio
import re
import string
from typing import Self, cast
from urllib.parse import quote

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

_ORIGIN_AND_TARGET = re.compile(r"([^/]*//[^/?#]*)([^#]*)")
_STATUS_LINE = re.compile(rb"\s*HTTP/\d(?:\.\d)? +(\d{3})\s")
_KEPT_BYTES = 16 * 1024  # room for a few interim replies, such as 103 Early Hints


def exact_url(text: str) -> URL:
    """A URL whose path and query are sent as they are written, since they may be signed.

    Only what a request line cannot hold is escaped: spaces, and anything outside ASCII.
    """
    found = _ORIGIN_AND_TARGET.match(text)
    if not found:
        raise ValueError("the URL has no host")
    # The query is passed as part of the path, or the ? of an empty query would be dropped.
    return URL(found[1]).with_path(quote(found[2], safe=string.punctuation), encoded=True)


class OnlyStatusKnown(Exception):
    """A reply began with a status, but what followed was malformed, too large or too slow."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class StatusKeepingResponse(aiohttp.ClientResponse):
    """A `response_class` that raises `OnlyStatusKnown` where aiohttp would lose the status."""

    async def start(self, connection: Connection) -> Self:
        transport = connection.transport
        if transport is None or transport.is_closing():
            raise aiohttp.ServerDisconnectedError
        parser = cast(asyncio.Protocol, transport.get_protocol())
        transport.set_protocol(tap := _Tap(parser))
        try:
            await super().start(connection)
        except (aiohttp.ClientError, OSError):
            if status := _final_status(tap.first_bytes):
                raise OnlyStatusKnown(status) from None
            raise
        finally:
            if not transport.is_closing():
                transport.set_protocol(parser)
        return self


class _Tap(asyncio.Protocol):
    """Passes everything on to aiohttp's protocol, and keeps the first bytes that arrive."""

    def __init__(self, parser: asyncio.Protocol) -> None:
        self._parser, self.first_bytes = parser, b""

    def data_received(self, data: bytes) -> None:
        self.first_bytes += data[: _KEPT_BYTES - len(self.first_bytes)]
        self._parser.data_received(data)

    def eof_received(self) -> bool | None:
        return self._parser.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._parser.connection_lost(exc)

    def pause_writing(self) -> None:
        self._parser.pause_writing()

    def resume_writing(self) -> None:
        self._parser.resume_writing()


def _final_status(reply: bytes) -> int | None:
    """The first status that is not an interim 1xx. A blank line ends each interim reply."""
    for head in re.split(rb"(?<=\n)\r?\n", reply):
        found = _STATUS_LINE.match(head)
        if not found:
            break
        if int(found[1]) >= 200:
            return int(found[1])
    return None
