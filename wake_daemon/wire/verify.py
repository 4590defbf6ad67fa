"""The receiving end of the wire: check a request, and get a typed digest."""

from collections.abc import Mapping

from pydantic import ValidationError

from wake_daemon.errors import InvalidWake
from wake_daemon.times import MINUTE, parse_time
from wake_daemon.wire import digest as wire
from wake_daemon.wire import ed25519, signing
from wake_daemon.wire.digest import Digest

SIGNATURE_TOLERANCE = 5 * MINUTE


def verify_wake(
    body: bytes,
    headers: Mapping[str, str],
    signing_key: str,
    *,
    now_ms: int,
    seat: str | None = None,
    subscription_id: str | None = None,
) -> Digest:
    """Check a request's raw body and headers, and return its digest or raise `InvalidWake`.

    `signing_key` is the route's HMAC key, or the daemon's public key (`whpk_…`). `now_ms` is the
    time in epoch milliseconds. With `seat` or `subscription_id`, the wake must be for that one.
    All of a daemon's routes share its public key, so give `subscription_id` with such a key.
    """
    # Of a repeated header the first counts, as it does for a server that looks the route up by it.
    headers = {name.lower(): value for name, value in reversed(list(headers.items()))}
    named_id = headers.get(wire.SUBSCRIPTION_HEADER.lower(), "")
    own_id = named_id if subscription_id is None else subscription_id
    if len(body) > wire.MAX_BODY_BYTES:
        raise InvalidWake(413, "body-too-large")
    if not _is_signed(signing_key, own_id, headers, body):
        raise InvalidWake(401, "invalid-signature")
    try:
        digest = Digest.model_validate_json(body, by_name=False)
    except ValidationError:
        raise InvalidWake(400, "invalid-json") from None
    emitted = parse_time(digest.emitted_at)
    if emitted is None or abs(now_ms - emitted) > SIGNATURE_TOLERANCE:
        raise InvalidWake(401, "stale-signature")
    if (
        digest.event_id != headers.get(wire.EVENT_ID_HEADER.lower())
        or not digest.subscription_id == named_id == own_id
        or digest.schema_version != headers.get(wire.SCHEMA_HEADER.lower())
        or digest.event_type != wire.EVENT_TYPE
        or seat not in (None, digest.agent_identity)
    ):
        raise InvalidWake(409, "signed-route-mismatch")
    return digest


def _is_signed(key: str, subscription_id: str, headers: Mapping[str, str], body: bytes) -> bool:
    """The key alone decides the scheme, since anyone could make an HMAC with a public key."""
    if ed25519.PUBLIC_PREFIX in key:  # also with a stray space or quote before it
        return ed25519.is_signed(key.strip(), subscription_id, headers, body)
    return bool(key) and signing.is_signed(key, headers, body)
