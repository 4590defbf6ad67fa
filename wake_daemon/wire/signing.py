"""Both signatures of a wake: Neo's, and Standard Webhooks'. Each is keyed by the key's text."""

import base64
from collections.abc import Mapping
from contextlib import suppress

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from wake_daemon.times import SECOND

SIGNATURE_HEADER = "X-Neo-Wake-Signature"


def signed_headers(key: str, event_id: str, body: bytes, now: int) -> dict[str, str]:
    timestamp = str(now // SECOND)
    standard = _mac(key, _envelope(event_id, timestamp, body)).finalize()
    return {
        SIGNATURE_HEADER: _mac(key, body).finalize().hex(),
        "webhook-id": event_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": "v1," + base64.b64encode(standard).decode(),
    }


def is_signed(key: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Whether either signature matches, in constant time. Header names are in lower case."""
    with suppress(ValueError, InvalidSignature):
        _mac(key, body).verify(bytes.fromhex(headers.get(SIGNATURE_HEADER.lower(), "")))
        return True
    envelope = _envelope(headers.get("webhook-id", ""), headers.get("webhook-timestamp", ""), body)
    mac = _mac(key, envelope)
    for candidate in headers.get("webhook-signature", "").split():
        if candidate.startswith("v1,"):
            with suppress(ValueError, InvalidSignature):
                mac.copy().verify(base64.b64decode(candidate[3:], validate=True))
                return True
    return False


def _envelope(event_id: str, timestamp: str, body: bytes) -> bytes:
    return f"{event_id}.{timestamp}.".encode(errors="replace") + body


def _mac(key: str, data: bytes) -> HMAC:
    mac = HMAC(key.encode(), SHA256())
    mac.update(data)
    return mac
