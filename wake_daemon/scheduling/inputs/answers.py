"""What came of an attempt, and the cause if it was not delivered."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import StrEnum
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address

from wake_daemon.times import SECOND, epoch_ms

# With these a proxy says that it got no answer, so the receiver behind it may have acted. The last
# two are Cloudflare's.
_FROM_A_PROXY = (502, 504, 520, 524)


Network = IPv4Network | IPv6Network


class Outcome(StrEnum):
    """What an answer means for the queue."""

    DELIVERED = "delivered"
    BUSY = "busy"
    GONE = "gone"
    FAILED = "failed"  # the receiver did not act
    UNANSWERED = "unanswered"  # the receiver may have acted


class Cause(StrEnum):
    """Why a wake was not delivered, which decides the advice. These values are stored."""

    ADDRESS_NOT_ALLOWED = "address-not-allowed"
    LINK_LOCAL = "link-local"
    MALFORMED_URL = "malformed-url"
    NO_CONNECTION = "no-connection"
    NO_ANSWER = "no-answer"
    UNKNOWN_ROUTE = "unknown-route"
    WRONG_SEAT = "wrong-seat"
    WRONG_PATH = "wrong-path"
    GONE = "gone"
    CLOCKS_DIFFER = "clocks-differ"
    WRONG_KEY = "wrong-key"
    BUSY = "busy"
    HAND_OVER_FAILED = "hand-over-failed"
    REFUSED = "refused"


# An error code of our receiver's says more than a status, so it is looked up first.
_CAUSE_OF_CODE = {
    "unknown-subscription": Cause.UNKNOWN_ROUTE,
    "signed-route-mismatch": Cause.WRONG_SEAT,
    "stale-signature": Cause.CLOCKS_DIFFER,
    "seat-busy": Cause.BUSY,
    "adapter-failed": Cause.HAND_OVER_FAILED,
}
_CAUSE_OF_STATUS = {401: Cause.WRONG_KEY, 404: Cause.WRONG_PATH, 410: Cause.GONE}
_CAUSE_OF_STATUS |= dict.fromkeys(_FROM_A_PROXY, Cause.NO_ANSWER)


@dataclass(frozen=True, slots=True)
class Failure:
    """Why an attempt was not delivered."""

    cause: Cause
    detail: str  # for the operator: never a URL, and never free text from the receiver


@dataclass(frozen=True, slots=True)
class Answer:
    """The end of one attempt. It has a `failure` unless it was delivered."""

    outcome: Outcome
    failure: Failure | None = None
    retry_after: int = 0


def read_answer(status: int, code: str | None, retry_after: str | None, now: int) -> Answer:
    """The meaning of an HTTP status, the `error` in the reply's body, and its `Retry-After`."""
    if 200 <= status < 300:
        return Answer(Outcome.DELIVERED)
    if status == 503 and code == "seat-busy":
        outcome = Outcome.BUSY
    elif status in _FROM_A_PROXY and code != "adapter-failed":
        outcome = Outcome.UNANSWERED
    else:
        outcome = Outcome.GONE if status == 410 else Outcome.FAILED
    cause = _CAUSE_OF_STATUS.get(status, Cause.REFUSED)
    detail = f"HTTP {status}"
    if code:
        cause, detail = _CAUSE_OF_CODE.get(code, cause), f"{detail} {code}"
    return Answer(outcome, Failure(cause, detail), _delay(retry_after, now) if retry_after else 0)


def stays_in_doubt(outcome: Outcome, *, was_in_doubt: bool) -> bool:
    """Whether the receiver may have acted on events that were not delivered.

    A failure says nothing about an earlier attempt that got no answer. `seat-busy` does: a
    receiver that had handed those events over would have answered "duplicate".
    """
    return outcome is Outcome.UNANSWERED or (was_in_doubt and outcome is not Outcome.BUSY)


def address_failure(resolved: str, allowed: Sequence[Network]) -> Failure | None:
    """Why a resolved address is refused, or None. An empty `allowed` allows any network."""
    address = ip_address(resolved)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if address.is_link_local:
        return Failure(Cause.LINK_LOCAL, "no connection: link-local addresses are refused")
    if allowed and not any(address in network for network in allowed):
        detail = "no connection: the address is outside WAKE_ALLOWED_NETWORKS"
        return Failure(Cause.ADDRESS_NOT_ALLOWED, detail)
    return None


def _delay(header: str, now: int) -> int:
    """`Retry-After` is a number of seconds or an HTTP date."""
    with suppress(ValueError, OverflowError):
        return max(0, round(float(header) * SECOND))
    with suppress(ValueError, OverflowError):
        return max(0, epoch_ms(parsedate_to_datetime(header)) - now)
    return 0
