"""Which idle stretch each seat was last nudged in."""

import sqlite3


def nudged_stretch(db: sqlite3.Connection, seat: str) -> int | None:
    """When the stretch began that the seat was last nudged in."""
    found = db.execute("SELECT idle_since FROM nudges WHERE seat = ?", [seat]).fetchone()
    return found[0] if found else None


def note_nudge(db: sqlite3.Connection, seat: str, idle_since: int) -> None:
    with db:
        db.execute("INSERT OR REPLACE INTO nudges VALUES (?, ?)", (seat, idle_since))
