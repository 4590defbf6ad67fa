"""Bearer tokens for MCP over HTTP. The graph holds only their hashes."""

import hashlib
import secrets

from wake_daemon.errors import Refused
from wake_daemon.fields import clip
from wake_daemon.mailbox.results import ListedToken, MintedToken, RevokedTokens
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.times import format_time

_PREFIX = f"{rows.TOKEN_LABEL}:"


def mint(db: Graph, name: str, now: int) -> MintedToken:
    token = f"wake_{secrets.token_urlsafe(32)}"
    with db.transaction():
        seat = require_seat(db, name)
        properties = {
            "agentIdentity": seat,
            "createdAt": format_time(now),
            "userId": rows.owner(seat),
        }
        rows.add_node(db, _node_id(token), rows.TOKEN_LABEL, properties)
    return MintedToken(seat, _token_id(_node_id(token)), token)


def revoke(db: Graph, name: str, token_id: str | None = None) -> RevokedTokens:
    """Revoke one of a seat's tokens, or all of them if no id is given."""
    with db.transaction():
        seat = require_seat(db, name)
        revoked = [
            row for row in rows.token_rows(db, seat) if token_id in (None, _token_id(row.id))
        ]
        if token_id and not revoked:
            raise Refused(f"{seat} has no token with that id; see `wake-daemon token list`")
        for row in revoked:
            rows.delete(db, row)
    return RevokedTokens(seat, len(revoked))


def list_tokens(db: Graph) -> list[ListedToken]:
    return [
        ListedToken(
            row.properties.get("agentIdentity"), _token_id(row.id), row.properties.get("createdAt")
        )
        for row in rows.token_rows(db)
    ]


def seat_of(db: Graph, token: str) -> str | None:
    row = rows.get_node(db, _node_id(token), rows.TOKEN_LABEL)
    return clip(row.properties.get("agentIdentity")) if row else None


def _node_id(token: str) -> str:
    """A token is 256 random bits, so a plain hash cannot be reversed by guessing."""
    return _PREFIX + hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _token_id(node_id: str) -> str:
    return node_id.removeprefix(_PREFIX)[:12]
