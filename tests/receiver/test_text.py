import pytest

from tests.support.graph import KEY
from tests.support.rig import START
from wake_daemon.hosts.handover import wake_text
from wake_daemon.scheduling.inputs.events import PulseEvent
from wake_daemon.scheduling.inputs.routes import RouteRef, read_subscription
from wake_daemon.scheduling.queues.queue import Entry
from wake_daemon.scheduling.queues.wakes import build_wake
from wake_daemon.wire.digest import Digest


@pytest.mark.parametrize(
    ("sources", "reasons"),
    [
        (["unread"], "a reminder of mail that is still unread"),
        (["turn"], "a reminder to finish a turn that was cut short"),
        (["task", "idle"], "1 heartbeat nudge and a reminder of an open task that waits on you"),
    ],
)
def test_a_follow_up_says_what_it_is_for(sources, reasons):
    stored = {"agentIdentity": "@builder", "harnessTargetMetadata": {"signingKey": KEY}}
    pulses = [PulseEvent(f"{source}.1", "@builder", 1, START, source) for source in sources]
    entries = [Entry(0, pulse, START, RouteRef("", ())) for pulse in pulses]
    wake = build_wake(read_subscription("WAKE_SUB:1", stored), entries, START)
    assert wake_text(Digest.model_validate_json(wake.body), subjects=False) == (
        f"Wake for @builder: {reasons}. Use the check_inbox tool."
    )
