"""A seat's own wake subscriptions. A key is returned only by the call that mints it."""

import secrets
import uuid

from wake_daemon.errors import Refused
from wake_daemon.fields import Json, mapping, strings
from wake_daemon.mailbox import limits
from wake_daemon.mailbox.access import resolve_id
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.results import ListedSubscription, SubscriptionChange
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.scheduling.inputs import rules
from wake_daemon.scheduling.inputs.events import PRIORITIES
from wake_daemon.scheduling.inputs.routes import (
    ED25519,
    KEY_FIELDS,
    SCHEME_FIELD,
    SUBSCRIPTION_PREFIX,
    TRIGGERS,
    WEBHOOK,
    Subscription,
    is_webhook_url,
    read_subscription,
)
from wake_daemon.storage.graph import rows
from wake_daemon.times import format_time, parse_time

_METADATA = "harnessTargetMetadata"
_POLICY_FIELDS = ("pace", "followUp", "maxWakesPerHour")
_LIST_FILTERS = ("senderFilter", "inReplyToFilter", "taggedConcepts")


def subscribe(
    caller: Caller,
    trigger: str | None,
    filters: Json | None,
    metadata: Json | None,
    *,
    use_daemon_key: bool = False,
) -> SubscriptionChange:
    """A subscription that joins a route is signed as that route is.

    A new route gets an HMAC key of its own, unless it is to `use_daemon_key`.
    """
    with caller.db.transaction():
        wanted = _checked(caller, trigger or "SENT_TO_ME", filters or {}, metadata or {})
        new, own = read_subscription("", wanted), _own(caller)
        route_policy = _policy_of(new, own) | _policy_in(wanted[_METADATA])
        _set_policy(caller, new, own, route_policy)
        wanted[_METADATA] |= route_policy
        for row, old in own:
            if old.served and _purpose(old) == _purpose(new):
                if new.window_seconds not in (None, old.window_seconds):
                    _write(caller, row, {}, {"coalesceWindow": new.window_seconds})
                return SubscriptionChange(row.id, "existing")
        limits.at_most("The seat", len(own) + 1, limits.SUBSCRIPTIONS_PER_SEAT, "subscriptions")
        signing = _signing_of_route(new, own)
        minted = None if signing or use_daemon_key else secrets.token_hex(32)
        # A route's wakes go out under its oldest subscription's id. The new one is dated after the
        # others, even within one millisecond, so that this id does not change.
        created = max([caller.clock(), *((parse_time(old.created_at) or 0) + 1 for _, old in own)])
        node_id, user = f"{SUBSCRIPTION_PREFIX}{uuid.uuid4()}", {"userId": rows.owner(caller.seat)}
        wanted[_METADATA] |= signing or _signing_fields(minted)
        stamps = dict.fromkeys(("createdAt", "updatedAt"), format_time(created))
        rest = {"sharedEntity": False, "status": "active"}
        rows.add_node(caller.db, node_id, "WAKE_SUBSCRIPTION", wanted | stamps | user | rest)
        rows.add_edge(caller.db, caller.seat, "SUBSCRIBES_TO", node_id, user)
    return SubscriptionChange(node_id, "subscribed", minted)


def update(
    caller: Caller,
    node_id: str | None,
    trigger: str | None,
    filters: Json | None,
    metadata: Json | None,
) -> SubscriptionChange:
    """Metadata is merged into the old, where null removes a field. Filters are replaced."""
    with caller.db.transaction():
        row, old = _require(caller, node_id)
        stored = mapping(row.properties.get(_METADATA))
        merged = {name: stored[name] for name in stored if name not in KEY_FIELDS}
        merged |= metadata or {}
        filters = mapping(row.properties.get("filters")) if filters is None else filters
        wanted = _checked(caller, trigger or old.trigger, filters, merged)
        others = [each for each in _own(caller) if each[0].id != row.id]
        signing = _signing_of_route(read_subscription("", wanted), others)
        has_key = signing or old.signing_key or old.uses_daemon_key
        minted = None if has_key else secrets.token_hex(32)
        wanted[_METADATA] |= signing or _signing_fields(minted or old.signing_key)
        rows.amend(caller.db, row, wanted | {"updatedAt": caller.stamp()})
        _set_policy(caller, read_subscription("", wanted), others, _policy_in(metadata or {}))
    return SubscriptionChange(row.id, "updated", minted)


def unsubscribe(caller: Caller, node_id: str | None) -> SubscriptionChange:
    with caller.db.transaction():
        row, _ = _require(caller, node_id)
        rows.delete(caller.db, row)
    return SubscriptionChange(row.id, "unsubscribed")


def resume(caller: Caller, node_id: str | None) -> SubscriptionChange:
    """The daemon stops serving a route that answered 410 until its subscription is written."""
    with caller.db.transaction():
        row, _ = _require(caller, node_id)
        _write(caller, row, {"status": "active"}, {})
    return SubscriptionChange(row.id, "active")


def rotate_key(caller: Caller, node_id: str | None) -> SubscriptionChange:
    """Give the subscription's whole route a new HMAC key."""
    key = secrets.token_hex(32)
    with caller.db.transaction():
        _, named = _require(caller, node_id)
        if named.uses_daemon_key:
            raise Refused(
                "This route has no key of its own, since the daemon signs its wakes."
                " `wake-daemon key rotate` replaces the daemon's key"
            )
        _set_signing(caller, named, key)
    return SubscriptionChange(named.id, "rotated", key)


def drop_hmac_key(caller: Caller, node_id: str) -> None:
    """Have the daemon sign the wakes of the subscription's whole route with its own key."""
    with caller.db.transaction():
        _set_signing(caller, _require(caller, node_id)[1], None)


def list_subscriptions(caller: Caller, only: str | None = None) -> list[ListedSubscription]:
    own = _own(caller) if only is None else _beginning_with(caller, only)
    return [_listed(row) for row, _ in own]


def check_metadata(metadata: Json) -> None:
    rules.check_tuning(metadata)
    limits.check_json("The metadata", metadata)
    if not is_webhook_url(metadata.get("url")):
        raise Refused("A subscription needs an http or https url")
    if "signingKey" in metadata:
        raise Refused("The signingKey is minted for you; leave it out")
    if SCHEME_FIELD in metadata:
        raise Refused(f"The {SCHEME_FIELD} is set by `wake-daemon connect`; leave it out")


def _policy_in(metadata: Json) -> Json:
    return {name: metadata[name] for name in _POLICY_FIELDS if name in metadata}


def _policy_of(member: Subscription, own: list[tuple[rows.Row, Subscription]]) -> Json:
    """The fields that a subscription's route has now, each from the oldest that has it."""
    fields: Json = {}
    for row, each in own:
        if each.served and each.route_key == member.route_key:
            fields = _policy_in(mapping(row.properties.get(_METADATA))) | fields
    return fields


def _set_policy(
    caller: Caller, member: Subscription, own: list[tuple[rows.Row, Subscription]], fields: Json
) -> None:
    """Write to the whole route, or an older subscription's value would win. None removes one."""
    for row, each in own:
        stored = mapping(row.properties.get(_METADATA))
        differs = any(stored.get(name) != value for name, value in fields.items())
        if differs and each.route_key == member.route_key:
            _write(caller, row, {}, fields)


def _own(caller: Caller) -> list[tuple[rows.Row, Subscription]]:
    found = rows.subscription_rows(caller.db, caller.seat)
    return [(row, read_subscription(row.id, row.properties)) for row in found]


def _purpose(subscription: Subscription) -> object:
    return (subscription.route_key, subscription.trigger, subscription.filters)


def _beginning_with(caller: Caller, typed: str) -> list[tuple[rows.Row, Subscription]]:
    """The caller's subscriptions whose id is this text or, failing that, begins with it."""
    own, start = _own(caller), typed.strip().removeprefix(SUBSCRIPTION_PREFIX)
    prefix = SUBSCRIPTION_PREFIX + start
    exact = [each for each in own if each[0].id == prefix]
    return exact or [each for each in own if start and each[0].id.startswith(prefix)]


def _require(caller: Caller, node_id: str | None) -> tuple[rows.Row, Subscription]:
    found, typed = _beginning_with(caller, node_id or ""), str(node_id)[:100]
    if not found:
        raise Refused(f"{caller.seat} has no subscription {typed!r}")
    if len(found) > 1:
        listed = ", ".join(row.id for row, _ in found[:5]) + ", …" * (len(found) > 5)
        raise Refused(f"Several subscriptions begin with {typed!r}; give more of the id: {listed}")
    return found[0]


def _signing_of_route(new: Subscription, own: list[tuple[rows.Row, Subscription]]) -> Json:
    """The metadata that says how the route which `new` joins is signed. Empty if it joins none."""
    for _, old in own:
        if old.served and old.route_key == new.route_key:
            return _signing_fields(old.signing_key)
    return {}


def _signing_fields(hmac_key: str | None) -> Json:
    """The metadata for an HMAC key or, without one, for the daemon's key."""
    return {"signingKey": hmac_key} if hmac_key else {SCHEME_FIELD: ED25519}


def _set_signing(caller: Caller, member: Subscription, hmac_key: str | None) -> None:
    for row, each in _own(caller):
        if each.route_key == member.route_key:
            _write(caller, row, {}, dict.fromkeys(KEY_FIELDS) | _signing_fields(hmac_key))


def _write(caller: Caller, row: rows.Row, properties: Json, metadata: Json) -> None:
    merged = mapping(row.properties.get(_METADATA)) | metadata
    for name in metadata:
        if metadata[name] is None:
            del merged[name]
    rows.amend(caller.db, row, properties | {_METADATA: merged, "updatedAt": caller.stamp()})


def _listed(row: rows.Row) -> ListedSubscription:
    metadata = mapping(row.properties.get(_METADATA))
    return ListedSubscription(
        row.id,
        status=row.properties.get("status") or "active",
        trigger=row.properties.get("trigger"),
        filters=row.properties.get("filters"),
        harness_target=row.properties.get("harnessTarget"),
        created_at=row.properties.get("createdAt"),
        metadata={name: value for name, value in metadata.items() if name != "signingKey"},
    )


def _checked(caller: Caller, trigger: str | None, filters: Json, metadata: Json) -> Json:
    """What would be stored and then never wake anyone is refused now."""
    check_metadata(metadata)
    limits.check_json("The filters", filters)
    return {
        "agentIdentity": caller.seat,
        "trigger": limits.check_choice("trigger", trigger, (*TRIGGERS, "HEARTBEAT_PULSE")),
        "filters": dict(_checked_filter(caller, *each) for each in filters.items() if each[1]),
        "harnessTarget": WEBHOOK,
        _METADATA: {name: value for name, value in metadata.items() if value is not None},
    }


def _checked_filter(caller: Caller, name: str, value: object) -> tuple[str, object]:
    name = limits.check_choice("filter", name, ("priority", *_LIST_FILTERS))
    if name == "priority":
        return name, limits.check_choice("priority", value, PRIORITIES)
    if strings(value) != value:
        raise Refused(f"The filter {name} must be a list of strings")
    if name == "senderFilter":
        return name, [require_seat(caller.db, sender) for sender in strings(value)]
    if name == "inReplyToFilter":
        return name, [resolve_id(caller, parent) for parent in strings(value)]
    return name, value
