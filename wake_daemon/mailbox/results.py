"""What the mailbox's operations return.

A field that is read from the graph holds what its writer stored. Another program may have stored
something other than the type that is named here, and it is passed on as it is.
"""

from dataclasses import dataclass, field
from typing import Literal

from wake_daemon.fields import Json


@dataclass(frozen=True, slots=True)
class Sent:
    """A message that was stored."""

    message_id: str
    to: str
    priority: str
    sent_at: str | None  # None while it is scheduled
    warning: str | None
    deliver_at: str | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    """A message without its body, with the marks of the seat that asked."""

    message_id: str
    subject: str | None
    priority: str | None
    sent_at: str | None
    sender: str | None
    to: str | None
    read_at: str | None
    archived_at: str | None
    task_state: str | None
    retracted: bool
    deliver_at: str | None = None  # only while it is scheduled


@dataclass(frozen=True, slots=True)
class Page:
    """One page of a listing, newest first."""

    messages: tuple[Summary, ...]
    total: int
    next_offset: int | None  # None on the last page
    next_before: str | None = None  # the message behind which the next page begins


@dataclass(frozen=True, slots=True)
class Message:
    """A whole message."""

    summary: Summary
    body: str
    in_reply_to: str | None
    thread: str | None
    tags: list[str] | None
    task: Json | None  # its sender may add fields of its own
    quiet: bool | None
    origin_session: str | None
    related_sessions: list[str] | None
    related_tickets: list[str] | None


@dataclass(frozen=True, slots=True)
class Marked:
    """A message that a recipient has marked, and when it first did so."""

    message_id: str
    status: Literal["read", "archived"]
    at: str


@dataclass(frozen=True, slots=True)
class Retracted:
    """A message that its sender has taken back."""

    message_id: str


@dataclass(frozen=True, slots=True)
class TaskMove:
    """A task after an attempt to move it."""

    task: Json
    lost_because: str | None = None  # set if another seat moved or claimed the task first


@dataclass(frozen=True, slots=True)
class PermissionChange:
    """A grant or a revocation, told in a sentence."""

    message: str


@dataclass(frozen=True, slots=True)
class Permission:
    """Something that `granter` allows `holder`, or a block if the scope is BLOCKED_BY."""

    holder: str
    scope: str
    granter: str


@dataclass(frozen=True, slots=True)
class Permissions:
    """The permissions that a seat holds and has given."""

    seat: str
    held: tuple[Permission, ...]
    given: tuple[Permission, ...]


@dataclass(frozen=True, slots=True)
class Given:
    """A message as a check gives it."""

    message: Message
    again: bool  # a turn that read it was cut short
    is_cut: bool = False  # it was too long for one reply


@dataclass(frozen=True, slots=True)
class TaskLine:
    """Where a task stands, without its body."""

    task_id: str
    subject: str | None
    state: str | None
    originator: str | None
    assignee: str | None
    moved_at: str | None
    retracted: bool
    again: bool  # a turn that was shown its last move was cut short


@dataclass(frozen=True, slots=True)
class Checked:
    """All that waited for a seat, or as much of it as one reply holds."""

    messages: tuple[Given, ...]
    tasks: tuple[TaskLine, ...]  # moved since the seat last saw them
    open: tuple[TaskLine, ...]  # the seat must move them next
    open_count: int
    grants: tuple[Permission, ...]
    more: bool

    @property
    def is_empty(self) -> bool:
        return not (self.messages or self.tasks or self.open or self.grants)


@dataclass(frozen=True, slots=True)
class SubscriptionChange:
    """What became of a subscription."""

    subscription_id: str
    status: Literal["subscribed", "existing", "updated", "unsubscribed", "active", "rotated"]
    signing_key: str | None = field(default=None, repr=False)  # only if this call minted it


@dataclass(frozen=True, slots=True)
class ListedSubscription:
    """A subscription as it is stored, without its key."""

    subscription_id: str
    status: str
    trigger: str | None
    filters: Json | None
    harness_target: str | None
    created_at: str | None
    metadata: Json


@dataclass(frozen=True, slots=True)
class SeatChange:
    """What became of a seat: added, updated, unchanged, removed, paused or active."""

    seat: str
    status: str


@dataclass(frozen=True, slots=True)
class MintedToken:
    """A new bearer token. Only its hash is stored, so it cannot be shown again."""

    seat: str
    token_id: str
    token: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ListedToken:
    """A bearer token, without its secret."""

    seat: str | None
    token_id: str
    created_at: str | None


@dataclass(frozen=True, slots=True)
class RevokedTokens:
    """How many of a seat's tokens were revoked."""

    seat: str
    count: int
