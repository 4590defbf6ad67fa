import pytest

from tests.agents.seat import Seat


@pytest.fixture
def seat(team, desk, script, logs, monkeypatch):
    return Seat(desk, team, script, logs, monkeypatch)
