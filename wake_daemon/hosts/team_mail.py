"""The mail server that `up` runs for a whole team, as the agents that it runs are given it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager


class TeamMail:
    """Its URL, and a token for each running agent. These are never stored, so none outlives us."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._seats: dict[str, str] = {}  # by token

    @contextmanager
    def token_for(self, seat: str) -> Iterator[str]:
        token = f"wake_{secrets.token_urlsafe(32)}"
        self._seats[token] = seat
        try:
            yield token
        finally:
            del self._seats[token]

    def seat_of(self, token: str) -> str | None:
        return self._seats.get(token)
