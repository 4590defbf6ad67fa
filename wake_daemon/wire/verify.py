"""The receiving end of the wire: check a request, and get a typed digest."""

from collections.abc import Mapping

from pydantic import ValidationError

from wake_daemon.errors import InvalidWake
from wake_daemon.times import MINUTE, parse_time
from wake_daemon.wire import digest as wire
from wake_daemon.wire.digest import Digest
from wake_daemon.wire.signing import is_signed

SIGNATURE_TOLERANCE = 5 * MINUTE


def verify_wake(
    body: bytes,
    headers: Mapping[str, str],
    signing_key: str,
    *,
    now_ms: int,
    seat: str | None = None,
) -> Digest:
    """Check a request's raw body and headers, and return its digest or raise `InvalidWake`.

    `now_ms` is the time in epoch milliseconds. With `seat`, the digest must be for that seat.
    """
    headers = {name.lower(): value for name, value in headers.items()}
    if len(body) > wire.MAX_BODY_BYTES:
        raise InvalidWake(413, "body-too-large")
    if not signing_key or not is_signed(signing_key, headers, body):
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
        or digest.subscription_id != headers.get(wire.SUBSCRIPTION_HEADER.lower())
        or digest.schema_version != headers.get(wire.SCHEMA_HEADER.lower())
        or digest.event_type != wire.EVENT_TYPE
        or seat not in (None, digest.agent_identity)
    ):
        raise InvalidWake(409, "signed-route-mismatch")
    return digest
