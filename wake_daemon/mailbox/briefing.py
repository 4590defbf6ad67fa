"""What an agent in a team is told when its conversation begins."""

from contextlib import closing
from pathlib import Path
from textwrap import shorten

from wake_daemon.config.teams import OWNER
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import open_graph

_TEXT = """\
You are {seat}, in a team that works together by mail.{role}

The others are:
{others}

- You are woken when there is mail. Read it with check_inbox.
- When you take up a task, move it to Working with transition_task. When it is over, move it to \
Completed or Failed, and reply with the result (add_message, with inReplyTo).
- To hand work on, call add_message with task {{"state": "Submitted"}}. Say all that is needed, as \
the others cannot see your conversation. Do not wait for the answer: it will wake you.
- When you need a decision, write to {owner}. Only mail is sure to reach anyone.
- If a tool is refused, go on without it and do not work around it: unless a rule forbids it, \
{owner} is asked, and mail tells you the answer.
- Call check_inbox once more before you end a turn."""

# Enough to choose whom to ask. A seat is told its own role in full.
_OTHERS_ROLE_CHARACTERS = 200


def briefing(graph: Path, seat: str) -> str | None:
    """None for a seat that is in no team."""
    with closing(open_graph(graph)) as db:
        roles = {
            node.id: str(node.properties.get("role") or "")
            for node in rows.nodes_with_prefix(db, "@", "AgentIdentity")
            if node.properties.get("inTeam")
        }
    if seat not in roles:
        return None
    own_role = roles.pop(seat)
    others = [_line(name, role) for name, role in sorted(roles.items())]
    return _TEXT.format(
        seat=seat,
        role=f" Your role: {own_role}" if own_role else "",
        others="\n".join([*others, _line(OWNER, "The person in charge.")]),
        owner=OWNER,
    )


def _line(seat: str, role: str) -> str:
    return f"- {seat}: {shorten(role, _OTHERS_ROLE_CHARACTERS)}" if role else f"- {seat}"
