"""Putting back the files of a running service, which a cleaner or a person may remove."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

import anyio

from wake_daemon.errors import ConfigError
from wake_daemon.runtime.lifecycle import in_background
from wake_daemon.runtime.logs import Trouble

LOOK_EVERY_SECONDS = 1.0


def keeping(*keepers: Callable[[], object]) -> AbstractAsyncContextManager[None]:
    """Call these in order, now and then, during the block. The folder's lock goes first."""

    async def keep() -> None:
        trouble = Trouble("files")
        while True:
            await anyio.sleep(LOOK_EVERY_SECONDS)
            try:
                for keeper in keepers:
                    keeper()
            except (ConfigError, OSError, sqlite3.Error) as error:
                trouble.seen(error)
            else:
                trouble.over()

    return in_background(keep)
