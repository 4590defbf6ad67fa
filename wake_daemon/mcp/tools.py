"""The eleven tools. Their names and arguments are Neo's, hence the camel case."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, Literal

from pydantic import Field

from wake_daemon.core.fields import Json
from wake_daemon.core.routes import WEBHOOK
from wake_daemon.errors import Refused
from wake_daemon.graph.mail import Selection
from wake_daemon.mailbox import marking, reading, sending, subscriptions, tasks, trust
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.replies import list_to_json, to_json

To = Annotated[
    str,
    Field(
        description="A seat as @<peer-agent>, or AGENT:* for all. AGENT:<family>/<model> works"
        " when exactly one seat is of that family."
    ),
]
Seat = Annotated[str, Field(description="The other seat, as @<peer-agent>.")]
Scope = Annotated[str, Field(json_schema_extra={"enum": list(trust.SCOPES)})]
State = Annotated[str, Field(json_schema_extra={"enum": list(tasks.STATES)})]
Action = Literal["subscribe", "unsubscribe", "update", "list", "resume", "rotate-key"]


class Tools:
    """Each public method is a tool, and its docstring is what the model reads."""

    def __init__(self, caller: Callable[[], AbstractContextManager[Caller]]) -> None:
        self._caller = caller

    def add_message(
        self,
        to: To,
        subject: str,
        body: str,
        priority: Literal["low", "normal", "high"] = "normal",
        inReplyTo: str | None = None,
        partOfThread: str | None = None,
        taggedConcepts: list[str] | None = None,
        wakeSuppressed: Annotated[bool, Field(description="Store it without a wake.")] = False,
        task: Annotated[
            Json | None, Field(description='{"state": "Submitted", "expiresAt": "<ISO time>"}')
        ] = None,
        originSessionId: str | None = None,
        relatedSessions: list[str] | None = None,
        relatedTickets: list[str] | None = None,
    ) -> Json:
        """Send a message or a task to another seat, and wake it."""
        draft = sending.Draft(
            to=to,
            subject=subject,
            body=body,
            priority=priority,
            in_reply_to=inReplyTo,
            thread=partOfThread,
            tags=taggedConcepts or (),
            quiet=wakeSuppressed,
            task=task,
            origin_session=originSessionId,
            related_sessions=relatedSessions or (),
            related_tickets=relatedTickets or (),
        )
        with self._caller() as caller:
            return to_json(sending.send(caller, draft))

    def list_messages(
        self,
        box: Literal["inbox", "outbox", "all"] = "inbox",
        status: Literal["all", "read", "unread"] = "all",
        to: Annotated[
            str | None, Field(description="Only mail to this seat; its inbox needs its grant.")
        ] = None,
        threadId: str | None = None,
        fromIdentity: str | None = None,
        taggedConcepts: list[str] | None = None,
        limit: int = 50,
        offset: int = 0,
        includeArchived: bool = False,
    ) -> Json:
        """List your mail, newest first, without bodies."""
        tags = tuple(taggedConcepts or ())
        with self._caller() as caller:
            asked = Selection(
                caller.seat, box, status, to, fromIdentity, threadId, tags, includeArchived
            )
            return to_json(reading.list_messages(caller, asked, limit, offset))

    def get_message(self, messageId: str) -> Json:
        """Get one message with its body. This does not mark it read."""
        with self._caller() as caller:
            return to_json(reading.get_message(caller, messageId))

    def mark_read(self, messageId: str | list[str]) -> Json:
        """Mark one message or a list as read, so that they no longer wake you."""
        with self._caller() as caller:
            if isinstance(messageId, str):
                return to_json(marking.mark_read(caller, [messageId])[0])
            return list_to_json("results", marking.mark_read(caller, messageId))

    def archive_message(self, messageId: str) -> Json:
        """Hide a message from your inbox."""
        with self._caller() as caller:
            return to_json(marking.archive(caller, messageId))

    def delete_message(self, messageId: str) -> Json:
        """Retract a message that you sent, erasing its subject and body."""
        with self._caller() as caller:
            return to_json(marking.retract(caller, messageId))

    def transition_task(
        self, taskId: str, newState: State, expectedCurrentState: State | None = None
    ) -> Json:
        """Move a task to a new state. The taskId is its messageId."""
        with self._caller() as caller:
            return to_json(tasks.transition(caller, taskId, newState, expectedCurrentState))

    def grant_permission(self, to: Seat, scope: Scope) -> Json:
        """Give a seat a permission on you. BLOCKED_BY blocks it."""
        with self._caller() as caller:
            return to_json(trust.grant(caller, to, scope))

    def revoke_permission(self, to: Seat, scope: Scope) -> Json:
        """Take back a permission or a block."""
        with self._caller() as caller:
            return to_json(trust.revoke(caller, to, scope))

    def list_permissions(self) -> Json:
        """List the permissions that you hold and have given."""
        with self._caller() as caller:
            return to_json(trust.list_permissions(caller))

    def manage_wake_subscription(
        self,
        action: Action,
        subscriptionId: str | None = None,
        trigger: Annotated[
            str | None, Field(description="SENT_TO_ME, TASK_STATE_CHANGED or PERMISSION_GRANTED.")
        ] = None,
        filters: Annotated[
            Json | None,
            Field(description="priority; lists senderFilter, inReplyToFilter, taggedConcepts."),
        ] = None,
        harnessTarget: str = WEBHOOK,
        harnessTargetMetadata: Annotated[
            Json | None, Field(description='{"url": "<receiver>", "coalesceWindow": <seconds>}')
        ] = None,
    ) -> Json:
        """Manage the webhooks that wake you."""
        with self._caller() as caller:
            if harnessTarget != WEBHOOK:
                raise Refused(f"The only harnessTarget that is served is {WEBHOOK}")
            match action:
                case "subscribe":
                    return to_json(
                        subscriptions.subscribe(caller, trigger, filters, harnessTargetMetadata)
                    )
                case "update":
                    return to_json(
                        subscriptions.update(
                            caller, subscriptionId, trigger, filters, harnessTargetMetadata
                        )
                    )
                case "unsubscribe":
                    return to_json(subscriptions.unsubscribe(caller, subscriptionId))
                case "resume":
                    return to_json(subscriptions.resume(caller, subscriptionId))
                case "rotate-key":
                    return to_json(subscriptions.rotate_key(caller, subscriptionId))
                case "list":
                    return list_to_json("subscriptions", subscriptions.list_subscriptions(caller))
