"""Asking an agent's server one question from `connect`, which has no event loop."""

from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

_TIMEOUT_SECONDS = 5


def status_of(url: str, headers: Mapping[str, str]) -> int | None:
    """The status that a GET is answered with, or None if there is no answer."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    try:
        with closing(kind(parts.netloc.rpartition("@")[2], timeout=_TIMEOUT_SECONDS)) as server:
            server.request("GET", parts.path, headers=dict(headers))
            return server.getresponse().status
    except (OSError, HTTPException, ValueError):
        return None
