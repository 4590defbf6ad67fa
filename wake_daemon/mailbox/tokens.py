"""Bearer tokens for MCP over HTTP. The graph holds only their hashes."""

import hashlib
import secrets

from wake_daemon.core.fields import Json, clip
from wake_daemon.errors import Refused
from wake_daemon.graph import rows
from wake_daemon.graph.connection import Graph
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.times import format_time

_LABEL = "MCP_TOKEN"
_PREFIX = f"{_LABEL}:"


def mint(db: Graph, name: str, now: int) -> Json:
    token = f"wake_{secrets.token_urlsafe(32)}"
    with db.transaction():
        seat = require_seat(db, name)
        properties = {
            "agentIdentity": seat,
            "createdAt": format_time(now),
            "userId": rows.owner(seat),
        }
        rows.add_node(db, _node_id(token), _LABEL, properties)
    return {"seat": seat, "tokenId": _short(_node_id(token)), "token": token}


def revoke(db: Graph, name: str, token_id: str | None = None) -> Json:
    """One of a seat's tokens, or all of them."""
    with db.transaction():
        seat = require_seat(db, name)
        doomed = [
            row
            for row in rows.nodes_with_prefix(db, _PREFIX, _LABEL)
            if row.properties.get("agentIdentity") == seat and token_id in (None, _short(row.id))
        ]
        if token_id and not doomed:
            raise Refused(f"{seat} has no token with that id; see `wake-daemon token list`")
        for row in doomed:
            rows.delete(db, row)
    return {"seat": seat, "revoked": len(doomed)}


def list_tokens(db: Graph) -> Json:
    return {
        "tokens": [
            {
                "seat": row.properties.get("agentIdentity"),
                "tokenId": _short(row.id),
                "createdAt": row.properties.get("createdAt"),
            }
            for row in rows.nodes_with_prefix(db, _PREFIX, _LABEL)
        ]
    }


def seat_of(db: Graph, token: str) -> str | None:
    row = rows.get_node(db, _node_id(token), _LABEL)
    return clip(row.properties.get("agentIdentity")) if row else None


def _node_id(token: str) -> str:
    """A token is 256 random bits, so a plain hash cannot be reversed by guessing."""
    return _PREFIX + hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _short(node_id: str) -> str:
    return node_id.removeprefix(_PREFIX)[:12]
