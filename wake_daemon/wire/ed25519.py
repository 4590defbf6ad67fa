"""Ed25519 signatures, in the scheme that Standard Webhooks calls `v2a`.

One key pair serves all of a daemon's routes. Each signature covers an endpoint id, which here is
the route's subscription id, so a wake that was signed for one route is no good for another.
"""

import base64
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from wake_daemon.times import SECOND

PUBLIC_PREFIX, _PRIVATE_PREFIX, _SIGNATURE_PREFIX = "whpk_", "whsk_", "v2a,"

# Each check takes real time, and a stranger chooses how many signatures a header lists.
_MOST_SIGNATURES = 8


def format_public_key(key: Ed25519PrivateKey) -> str:
    return _encode(PUBLIC_PREFIX, key.public_key().public_bytes_raw())


def format_private_key(key: Ed25519PrivateKey) -> str:
    return _encode(_PRIVATE_PREFIX, key.private_bytes_raw())


def parse_public_key(text: str) -> Ed25519PublicKey:
    """Raises `ValueError` unless the text is `whpk_` and 32 bytes in base64."""
    return Ed25519PublicKey.from_public_bytes(_decode(PUBLIC_PREFIX, text))


@lru_cache(maxsize=1)  # the daemon reads its key for every wake, and parsing is as slow as signing
def parse_private_key(text: str) -> Ed25519PrivateKey:
    """Raises `ValueError` unless the text is `whsk_` and 32 bytes in base64."""
    return Ed25519PrivateKey.from_private_bytes(_decode(_PRIVATE_PREFIX, text))


def signed_headers(
    key: Ed25519PrivateKey, endpoint_id: str, event_id: str, body: bytes, now: int
) -> dict[str, str]:
    headers = {"webhook-id": event_id, "webhook-timestamp": str(now // SECOND)}
    signature = key.sign(_content_hash(endpoint_id, headers, body))
    return headers | {"webhook-signature": _encode(_SIGNATURE_PREFIX, signature)}


def is_signed(public_key: str, endpoint_id: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Whether a `v2a` signature matches, for this endpoint. Header names are in lower case."""
    if not is_endpoint_id(endpoint_id):
        return False
    content = _content_hash(endpoint_id, headers, body)
    for signature in headers.get("webhook-signature", "").split()[:_MOST_SIGNATURES]:
        with suppress(ValueError, InvalidSignature):
            parse_public_key(public_key).verify(_decode(_SIGNATURE_PREFIX, signature), content)
            return True
    return False


def is_endpoint_id(text: str) -> bool:
    """Dots separate the parts that are signed, so an id with a dot could pass for a shorter id."""
    return bool(text) and "." not in text


def _content_hash(endpoint_id: str, headers: Mapping[str, str], body: bytes) -> bytes:
    parts = (endpoint_id, headers.get("webhook-id", ""), headers.get("webhook-timestamp", ""))
    return hashlib.sha256(b".".join([*(p.encode(errors="replace") for p in parts), body])).digest()


def _encode(prefix: str, raw: bytes) -> str:
    return prefix + base64.b64encode(raw).decode()


def _decode(prefix: str, text: str) -> bytes:
    if not text.startswith(prefix):
        raise ValueError(f"it does not start with {prefix}")
    return base64.b64decode(text.removeprefix(prefix), validate=True)
