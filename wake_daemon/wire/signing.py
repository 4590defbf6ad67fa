"""The two HMAC signatures of a wake, Neo's and Standard Webhooks', keyed by the key's text."""

import base64
import hmac
from collections.abc import Mapping
from contextlib import suppress

from wake_daemon.times import SECOND

SIGNATURE_HEADER = "X-Neo-Wake-Signature"


def signed_headers(key: str, event_id: str, body: bytes, now: int) -> dict[str, str]:
    timestamp = str(now // SECOND)
    standard = _mac(key, _envelope(event_id, timestamp, body))
    return {
        SIGNATURE_HEADER: _mac(key, body).hex(),
        "webhook-id": event_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": "v1," + base64.b64encode(standard).decode(),
    }


def is_signed(key: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Whether either signature matches, in constant time. Header names are in lower case."""
    with suppress(ValueError):
        given = bytes.fromhex(headers.get(SIGNATURE_HEADER.lower(), ""))
        if hmac.compare_digest(given, _mac(key, body)):
            return True
    envelope = _envelope(headers.get("webhook-id", ""), headers.get("webhook-timestamp", ""), body)
    expected = _mac(key, envelope)
    for candidate in headers.get("webhook-signature", "").split():
        if candidate.startswith("v1,"):
            with suppress(ValueError):
                if hmac.compare_digest(base64.b64decode(candidate[3:], validate=True), expected):
                    return True
    return False


def _envelope(event_id: str, timestamp: str, body: bytes) -> bytes:
    return f"{event_id}.{timestamp}.".encode(errors="replace") + body


def _mac(key: str, data: bytes) -> bytes:
    return hmac.digest(key.encode(), data, "sha256")
