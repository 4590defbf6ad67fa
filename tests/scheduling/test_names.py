"""Seat names, and other text that people and agents write or read."""

import pytest

from wake_daemon.fields import counted, printable
from wake_daemon.scheduling.heartbeat_targets import resolve_swarm_heartbeat_targets
from wake_daemon.scheduling.inputs.identities import (
    Identity,
    find_seat,
    hint,
    validate_mailbox_target,
)

SEATS = [Identity(name, None, True, "active") for name in ("@builder", "@Builder", "@planner")]


@pytest.mark.parametrize(("to", "target"), [("@me", "@planner"), ("role:a:b", "role:a:b")])
def test_where_mail_goes(to, target):
    assert validate_mailbox_target(to, "@planner", SEATS) == target


def test_of_seats_that_differ_in_case_only_the_exact_name_finds_one():
    found = [find_seat(name, SEATS) for name in ("@builder", "@Builder", "@BUILDER")]
    assert found == ["@builder", "@Builder", None]


def test_a_name_like_no_other_gets_no_hint():
    assert hint("@zzz", SEATS) == ""


def test_me_among_the_heartbeats_targets_is_the_daemons_own_seat():
    found = resolve_swarm_heartbeat_targets(self_identity="lead", explicit_targets=["@me", "b"])
    assert found == (["@lead", "@b"], "listed in WAKE_HEARTBEAT_TARGETS", False)


def test_me_without_an_identity_is_named_as_no_seat():
    found = resolve_swarm_heartbeat_targets(explicit_targets=["@me"])
    assert (found.targets, found.warning) == ([], True)
    assert "@me" in found.reason


def test_missing_subscribers_are_not_blamed_on_the_setting():
    found = resolve_swarm_heartbeat_targets(target_source="active-subscribers")
    assert found.reason.startswith("nothing provides the active subscribers")


def test_counts_read_as_english():
    assert [counted(n, "wake") for n in (0, 1, 1000)] == ["0 wakes", "1 wake", "1,000 wakes"]


def test_control_characters_become_spaces():
    assert printable("é\x1b[2J\n\u202eb") == "é [2J  b"
