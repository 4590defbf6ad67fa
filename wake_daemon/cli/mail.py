"""Commands for mail and tasks."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from wake_daemon.cli.common import Actor, AsJson, acting, show
from wake_daemon.config.settings import load_settings
from wake_daemon.errors import Refused
from wake_daemon.fields import strings
from wake_daemon.mailbox import checking, limits, marking, reading, sending, tasks
from wake_daemon.mailbox.access import access
from wake_daemon.mailbox.caller import acting_as
from wake_daemon.mailbox.replies import NOTHING_WAITS, to_json
from wake_daemon.mailbox.results import Message, Summary, TaskLine
from wake_daemon.mailbox.sending import Draft
from wake_daemon.scheduling.inputs.identities import SEAT_NAME
from wake_daemon.storage.graph.mail import Selection
from wake_daemon.times import SECOND, parse_length

app = typer.Typer()


Tags = Annotated[list[str] | None, typer.Option("--tag", help="A tag. May be repeated.")]
Thread = Annotated[str | None, typer.Option(help="A thread's name.")]


@app.command()
def send(
    to: Annotated[
        str | None, typer.Argument(help="A seat such as @builder, or 'AGENT:*' for all.")
    ] = None,
    subject: Annotated[str | None, typer.Argument()] = None,
    body: Annotated[str, typer.Option(help="The body, or - to read it from stdin.")] = "",
    priority: Annotated[str, typer.Option(help="low, normal, or high to wake at once.")] = "normal",
    reply_to: Annotated[str | None, typer.Option(metavar="ID", help="The parent message.")] = None,
    thread: Thread = None,
    tags: Tags = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Store it without a wake.")] = False,
    task: Annotated[bool, typer.Option("--task", help="Make it a task.")] = False,
    expires_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Make it a task that expires at an ISO time.")
    ] = None,
    delay: Annotated[
        str | None, typer.Option("--in", metavar="DELAY", help="Deliver it later, as in 20m.")
    ] = None,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """Send a message or a task. A reply needs only: send --reply-to ID TEXT."""
    from wake_daemon.views.reach import with_warning

    body = _stdin() if body == "-" else body
    is_short_reply = subject is None
    if to is None or subject is None:
        to, subject, body = _short_reply(reply_to, to, body)
    expiry = {"expiresAt": expires_at} if expires_at else {}
    draft = Draft(
        to,
        subject,
        body=body,
        priority=priority,
        in_reply_to=reply_to,
        thread=thread,
        tags=tags or (),
        quiet=quiet,
        task=expiry if task or expiry else None,
    )
    settings, resumed = load_settings(), None
    with acting_as(settings, actor) as caller:
        if reply_to and is_short_reply:
            draft = sending.completed_reply(caller, draft, reply_to)
        sent = sending.send(caller, draft, delay_seconds=0 if delay is None else _seconds(delay))
        if reply_to and caller.is_owner and not sent.deliver_at:
            resumed = sending.resume_answered_task(caller, reply_to, sent.to)
        if not quiet:
            sent = with_warning(settings, caller, sent)
    lines = [f"Sent {sent.message_id} to {sent.to}"]
    if sent.deliver_at:
        lines = [f"Scheduled {sent.message_id} to {sent.to} for {sent.deliver_at}"]
    lines += [f"The task {resumed} is Working again"] if resumed else []
    lines += [f"Warning: {sent.warning}"] if sent.warning else []
    show(to_json(sent) | ({"resumedTask": resumed} if resumed else {}), as_json, *lines)


@app.command()
def check(actor: Actor = None, as_json: AsJson = False) -> None:
    """Show your unread mail and mark it read, with your moved and open tasks."""
    with acting(actor) as caller:
        result = checking.check(caller)
    lines = [NOTHING_WAITS] if result.is_empty else []
    for given in result.messages:
        lines += ["Again, because the turn that read it was cut short:"] if given.again else []
        lines += [*_whole(given.message), ""]
    lines += _task_list("Tasks that have moved:", result.tasks)
    lines += _task_list("Open tasks that wait on you:", result.open)
    if result.open_count:
        lines.append(f"  and {result.open_count - len(result.open):,} more")
    lines += [f"{grant.granted_by} has granted you {grant.scope}" for grant in result.grants]
    if result.more:
        lines.append("There is more; check again.")
    show(to_json(result), as_json, *lines)


@app.command()
def inbox(
    status: Annotated[str, typer.Option(help="all, read or unread.")] = "all",
    box: Annotated[str, typer.Option(help="inbox, outbox, all or scheduled.")] = "inbox",
    to: Annotated[str | None, typer.Option(metavar="SEAT", help="Only mail to this seat.")] = None,
    sender: Annotated[
        str | None, typer.Option("--from", metavar="SEAT", help="Only mail from this seat.")
    ] = None,
    thread: Thread = None,
    tags: Tags = None,
    archived: Annotated[bool, typer.Option("--archived", help="Include archived mail.")] = False,
    limit: int = 50,
    offset: int = 0,
    before: Annotated[
        str | None, typer.Option(metavar="ID", help="Only mail older than this message.")
    ] = None,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """List mail, newest first. A * marks what is unread."""
    with acting(actor) as caller:
        asked = Selection(caller.seat, box, status, to, sender, thread, tuple(tags or ()), archived)
        result = reading.list_messages(caller, asked, limit, offset, before)
    lines = [line for message in result.messages for line in _heading(message)] or ["No mail."]
    if result.next_offset is not None:
        onward = f"--offset {result.next_offset}"
        if result.next_before and not offset:
            onward = f"--before {result.next_before}"
        lines.append(f"{result.total} in all; go on with {onward}")
    show(to_json(result), as_json, *lines)


@app.command()
def read(
    message_id: str,
    peek: Annotated[bool, typer.Option("--peek", help="Leave it unread.")] = False,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """Show a message, and mark it read if it is to you."""
    with acting(actor) as caller:
        message = reading.get_message(caller, message_id)
        reply = to_json(message)
        if not (peek or message.summary.deliver_at) and access(caller, message_id).is_recipient:
            [marked] = marking.mark_read(caller, [message_id])
            reply |= to_json(marked)
            message = replace(message, summary=replace(message.summary, read_at=marked.read_at))
    show(reply, as_json, *_whole(message))


@app.command()
def archive(message_id: str, actor: Actor = None, as_json: AsJson = False) -> None:
    """Hide a message from your inbox."""
    with acting(actor) as caller:
        show(to_json(marking.archive(caller, message_id)), as_json, f"Archived {message_id}")


@app.command()
def retract(message_id: str, actor: Actor = None, as_json: AsJson = False) -> None:
    """Take back a message that you sent."""
    with acting(actor) as caller:
        show(to_json(marking.retract(caller, message_id)), as_json, f"Retracted {message_id}")


@app.command("task")
def move_task(
    message_id: str,
    state: Annotated[
        str, typer.Argument(help="Working, InputRequired, Completed, Failed or Canceled.")
    ],
    expect: Annotated[
        str | None, typer.Option(metavar="STATE", help="Only from this state.")
    ] = None,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """Move a task to a new state."""
    with acting(actor) as caller:
        result = tasks.transition(caller, message_id, state, expect)
    if result.lost_because:
        raise Refused(result.lost_because)
    show(to_json(result), as_json, f"{message_id} is {result.task['state']}")


def _short_reply(reply_to: str | None, word: str | None, body: str) -> tuple[str, str, str]:
    """Read `send --reply-to ID [WORD]` as a recipient, a subject and a body.

    A recipient or subject that is left empty is later taken from the message that is answered.
    """
    if not reply_to:
        raise typer.BadParameter("give a recipient and a subject, or --reply-to ID and a text")
    to, text = (word, "") if word and SEAT_NAME.fullmatch(word) else ("", word or "")
    if not (text.strip() or body.strip()):
        raise typer.BadParameter("the reply has no text")
    return (to, text, body) if body else (to, "", text)


def _seconds(delay: str) -> float:
    length = parse_length(delay)
    if length is None:
        raise Refused(f"Invalid delay {delay[:100]!r}: give one such as 90s, 20m, 1h30m or 2d")
    return length / SECOND


def _stdin() -> str:
    raw = sys.stdin.buffer.read(limits.BODY_BYTES + 1)
    limits.check_body(raw)
    return raw.decode("utf-8", errors="surrogateescape")  # `send` refuses what is not UTF-8


def _whole(message: Message) -> list[str]:
    body = [f"  {line}" for line in str(message.body).expandtabs().splitlines()]
    return [*_heading(message.summary, strings(message.tags)), *([""] if body else []), *body]


def _task_list(title: str, found: Sequence[TaskLine]) -> list[str]:
    lines = [f"  {task.task_id}  {task.state}: {task.subject}" for task in found]
    return [title, *lines] if lines else []


def _heading(message: Summary, tags: Sequence[str] = ()) -> list[str]:
    notes = [f"{message.sender} to {message.to}"]
    if message.priority != "normal":
        notes.append(f"{message.priority} priority")
    if message.task:
        notes.append(f"task {message.task['state']}")
    notes += [f"#{tag}" for tag in tags]
    when = f"scheduled for {message.deliver_at}" if message.deliver_at else message.sent_at
    return [
        f"{' ' if message.read_at else '*'} {message.message_id}  {when}",
        f"  {', '.join(notes)}: {message.subject}",
    ]
