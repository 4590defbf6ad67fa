import pytest

from wake_daemon.config.settings import load_settings
from wake_daemon.views.snapshot import take_snapshot


@pytest.fixture
def ask(rig, monkeypatch):
    """Calls a diagnosis on the rig's files, at the rig's time."""
    monkeypatch.setenv("WAKE_STATE_DIR", str(rig.folder))
    monkeypatch.setattr("wake_daemon.storage.state.history.daemon_is_running", lambda _: True)

    def call(diagnosis, *arguments):
        with take_snapshot(load_settings(), rig.now) as snapshot:
            return diagnosis(snapshot, *arguments)

    return call
