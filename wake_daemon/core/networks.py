"""Which addresses a wake may be sent to. Agents choose their own URLs."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address

from wake_daemon.core.answers import Cause, Failure

Network = IPv4Network | IPv6Network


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
