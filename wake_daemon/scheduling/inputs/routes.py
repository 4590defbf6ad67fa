"""Subscriptions, and how a seat's subscriptions group into routes."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from wake_daemon.fields import Json, clip, mapping, strings
from wake_daemon.scheduling.inputs.events import MAX_TAG_LENGTH, Bucket, Event, MailEvent
from wake_daemon.scheduling.inputs.rules import (
    TUNING_FIELDS,
    Policy,
    PolicyOverrides,
    Rules,
    read_overrides,
)

SUBSCRIPTION_PREFIX = "WAKE_SUB:"
WEBHOOK = "a2a-webhook"
TRIGGERS = {
    "SENT_TO_ME": Bucket.MAIL,
    "TASK_STATE_CHANGED": Bucket.TASK,
    "PERMISSION_GRANTED": Bucket.GRANT,
}
# A subscription that names any other trigger is some other sender's, with an id and key of its own.
_KNOWN_TRIGGERS = (*TRIGGERS, "HEARTBEAT_PULSE", "")

# A subscription's metadata has either a `signingKey` for HMAC, or this mark, which says that the
# daemon signs its wakes with its own Ed25519 key.
SCHEME_FIELD, ED25519 = "signatureScheme", "v2a"
KEY_FIELDS = ("signingKey", SCHEME_FIELD)


@dataclass(frozen=True, slots=True)
class Filters:
    """Which messages a subscription wants. An empty filter passes them all."""

    priority: str = ""
    senders: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    def admit(self, message: MailEvent) -> bool:
        return (
            (not self.priority or message.priority == self.priority)
            and (not self.senders or message.sender in self.senders)
            and (not self.parents or message.reply_to in self.parents)
            and (not self.tags or any(tag in self.tags for tag in message.tags))
        )

    def spelled(self) -> str:
        """Stored fingerprints are hashes of this text, so it must never change."""
        return (
            f"Filters(priority={self.priority!r}, senders={self.senders!r},"
            f" parents={self.parents!r}, tags={self.tags!r})"
        )


@dataclass(frozen=True, slots=True)
class Subscription:
    """A seat's request to be woken at a URL for one kind of event."""

    id: str
    seat: str
    trigger: str
    filters: Filters
    created_at: str
    route_key: str
    window_seconds: float | None
    overrides: PolicyOverrides
    active: bool
    webhook: bool  # and for a trigger that we know
    problem: str | None  # why nothing can be sent for it
    url: str = field(repr=False)
    signing_key: str = field(repr=False)  # for HMAC; empty if it uses the daemon's key
    uses_daemon_key: bool = False

    @property
    def served(self) -> bool:
        return self.active and self.webhook and not self.problem

    @property
    def invalid(self) -> bool:
        """It asks to be served, and cannot be."""
        return self.active and self.webhook and bool(self.problem)

    def wants(self, event: Event) -> bool:
        if event.bucket is Bucket.PULSE:
            return True
        if TRIGGERS.get(self.trigger) is not event.bucket:
            return False
        return not isinstance(event, MailEvent) or self.filters.admit(event)


@dataclass(frozen=True, slots=True)
class RouteRef:
    """Names a route by its key and its subscriptions, so that it is still known if one changes."""

    route_key: str
    subscription_ids: tuple[str, ...]

    def is_same_route(self, other: "RouteRef") -> bool:
        """Whether both name one route, before and after a change to its subscriptions."""
        return self.route_key == other.route_key or any(
            each in other.subscription_ids for each in self.subscription_ids
        )


@dataclass(frozen=True, slots=True)
class Route:
    """A seat's served subscriptions that lead to one place, oldest first."""

    subscriptions: tuple[Subscription, ...]

    @property
    def leader(self) -> Subscription:
        """Digests go out under its id and key."""
        return self.subscriptions[0]

    @property
    def key(self) -> str:
        return self.leader.route_key

    @property
    def seat(self) -> str:
        return self.leader.seat

    @property
    def ref(self) -> RouteRef:
        return RouteRef(self.key, tuple(each.id for each in self.subscriptions))

    @property
    def fingerprint(self) -> str:
        """Changes when the route may want other mail than before, or reach its receiver anew."""
        wishes = [(each.id, each.trigger, each.filters.spelled()) for each in self.subscriptions]
        return _hash([wishes, self.leader.signing_key])

    def policy(self, rules: Rules) -> Policy:
        return rules.policy_for(self.seat, (each.overrides for each in self.subscriptions))

    def wanting(self, event: Event) -> list[Subscription]:
        return [each for each in self.subscriptions if each.wants(event)]


def read_subscription(node_id: str, properties: Json) -> Subscription:
    seat = clip(properties.get("agentIdentity")) or ""
    trigger = clip(properties.get("trigger")) or ""
    metadata = mapping(properties.get("harnessTargetMetadata"))
    filters = mapping(properties.get("filters"))
    window = metadata.get("coalesceWindow")
    url, key = metadata.get("url"), metadata.get("signingKey")
    uses_daemon_key = key is None and metadata.get(SCHEME_FIELD) == ED25519
    place = {k: v for k, v in metadata.items() if k not in (*KEY_FIELDS, *TUNING_FIELDS)}
    return Subscription(
        id=node_id,
        seat=seat,
        trigger=trigger,
        filters=Filters(
            priority=clip(filters.get("priority")) or "",
            senders=_choices(filters.get("senderFilter")),
            parents=_choices(filters.get("inReplyToFilter")),
            tags=tuple(tag[:MAX_TAG_LENGTH] for tag in _choices(filters.get("taggedConcepts"))),
        ),
        created_at=clip(properties.get("createdAt")) or "",
        route_key=_hash([seat, place]),
        window_seconds=window if type(window) in (int, float) and window == window else None,
        overrides=read_overrides(metadata),
        active=properties.get("status") in ("active", None),
        webhook=properties.get("harnessTarget") == WEBHOOK and trigger in _KNOWN_TRIGGERS,
        problem=_problem(node_id, seat, url) or _key_problem(node_id, key, uses_daemon_key),
        url=url if isinstance(url, str) else "",
        signing_key=key if isinstance(key, str) else "",
        uses_daemon_key=uses_daemon_key,
    )


def group_routes(subscriptions: Iterable[Subscription]) -> list[Route]:
    groups: dict[str, list[Subscription]] = {}
    for each in sorted(subscriptions, key=lambda each: (each.created_at, each.id)):
        if each.served:
            groups.setdefault(each.route_key, []).append(each)
    return [Route(tuple(group)) for group in groups.values()]


def is_paused(seat_properties: Json) -> bool:
    return seat_properties.get("participationStatus") not in ("active", None)


def is_webhook_url(url: object) -> bool:
    if not isinstance(url, str) or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _problem(node_id: str, seat: str, url: object) -> str | None:
    if not (node_id.isascii() and node_id.isprintable() and clip(node_id) == node_id):
        return "its id cannot be sent in a header"
    if not seat:
        return "it has no agentIdentity"
    if not is_webhook_url(url):
        return "it has no http or https url"
    return None


def _key_problem(node_id: str, key: object, uses_daemon_key: bool) -> str | None:
    if uses_daemon_key:
        # Dots separate the parts that are signed, so such an id could pass for a shorter one.
        return "its id has a dot, which a v2a signature does not allow" if "." in node_id else None
    if not (isinstance(key, str) and key.strip() and key.isprintable()):
        return "it has no usable signingKey"
    return None


def _choices(value: object) -> tuple[str, ...]:
    return tuple(strings([value] if value and isinstance(value, str) else value))


def _hash(value: object) -> str:
    """URLs may hold credentials, so what identifies a route in the state file is a hash."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
