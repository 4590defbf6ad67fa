"""aiosqlite, with its two traps closed."""

import sqlite3
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import aiosqlite
import anyio

Rows = Iterable[tuple[object, ...]]


@asynccontextmanager
async def on_own_thread(db: sqlite3.Connection) -> AsyncIterator[aiosqlite.Connection]:
    """Opening and closing are shielded: a connection left open would hang the exit."""
    with anyio.CancelScope(shield=True):
        connection = await aiosqlite.Connection(lambda: db, iter_chunk_size=64)
    try:
        yield connection
    finally:
        with anyio.CancelScope(shield=True):
            await connection.close()


async def write_all(db: aiosqlite.Connection, writes: Iterable[tuple[str, Rows]]) -> None:
    """One transaction. Cancelled halfway, it would keep the lock and leave its half to the next."""
    with anyio.CancelScope(shield=True):
        try:
            for sql, rows in writes:
                await db.executemany(sql, rows)
            await db.commit()
        except sqlite3.Error:
            with suppress(sqlite3.Error):
                await db.rollback()
            raise
