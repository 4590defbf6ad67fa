"""Seat names, and what an address that an agent wrote is taken to mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from wake_daemon.errors import Refused
from wake_daemon.scheduling.inputs.events import BROADCAST

ME = "@me"
REMOVED = "removed"  # the `participationStatus` of a seat whose node stays only for its mail
SEAT_NAME = re.compile(r"@[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
UNSEATED = {"role": "ROLE", "human": "HUMAN"}  # address prefixes, and the labels of their nodes

_PLAIN_NAME = re.compile(r"(?:AGENT:)?@*([^:/*@]+)")
_FAMILY_ALIAS = re.compile(r"AGENT:([^/]+)(?:/.+)?")


@dataclass(frozen=True, slots=True)
class Identity:
    """A registered seat."""

    id: str
    family: str | None
    is_agent: bool
    status: str

    @property
    def paused(self) -> bool:
        return self.status != "active"


def normalise(address: str, me: str | None = None) -> str:
    """`x`, `@@x`, `AGENT:x` and `AGENT:@x` are `@x`, and `@me` is `me`. Others are trimmed."""
    plain = _PLAIN_NAME.fullmatch(address.strip())
    name = f"@{plain[1]}" if plain else address.strip()
    return me if me and name == ME else name


def unseated_label(address: str) -> str | None:
    """The node label of a `role:…` or `human:…` address. These hold mail, but are not seats."""
    prefix, _, name = address.partition(":")
    return UNSEATED.get(prefix) if name else None


def is_for_a_person(address: str) -> bool:
    return unseated_label(address) == UNSEATED["human"]


def validate_mailbox_target(original: str, sender: str, identities: Sequence[Identity]) -> str:
    """The node that mail to `original` goes to. It is refused rather than left to vanish."""
    target = normalise(original, sender)
    if target == BROADCAST or unseated_label(target):
        return target
    if seat := find_seat(target, identities):
        return seat
    if alias := _FAMILY_ALIAS.fullmatch(original.strip()):
        of_family = sorted(
            each.id for each in identities if each.is_agent and each.family == alias[1]
        )
        if len(of_family) == 1:
            return of_family[0]
        if of_family:
            raise Refused(
                f"Ambiguous 'to' alias {original!r}: it matches {', '.join(of_family)}. Name one."
            )
    raise Refused(
        f"Unrecognized 'to' format: {original!r} (normalised to {target!r})."
        f"{hint(target, identities)} Accepted: a registered @<seat>, {ME}, {BROADCAST},"
        " role:<name>, human:<name>, or AGENT:<family> when exactly one seat is of that"
        " family."
    )


def find_seat(name: str, identities: Sequence[Identity]) -> str | None:
    """The identity of this name, or the only one that differs from it in letter case alone."""
    alike = [each.id for each in identities if each.id.casefold() == name.casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def hint(name: str, identities: Sequence[Identity]) -> str:
    folded = get_close_matches(name.casefold(), {each.id.casefold() for each in identities})
    near = sorted(each.id for each in identities if each.id.casefold() in folded)
    return f" Did you mean {' or '.join(near)}?" if near else ""
