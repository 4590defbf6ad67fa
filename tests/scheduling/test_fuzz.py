"""The parsers that we wrote give a value or a plain refusal, whatever they are fed."""

import json
from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from wake_daemon.errors import ConfigError, Refused
from wake_daemon.hosts.hooks.events import HOSTS, HookKind, read_event
from wake_daemon.process.network import Address, parse_address
from wake_daemon.scheduling.inputs.identities import Identity, normalise, validate_mailbox_target
from wake_daemon.team.reconcile import read_checked
from wake_daemon.times import parse_length

SEATS = [Identity("@ann", "claude", True, "active"), Identity("@Bob", "gpt", True, "active")]

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def text_from(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=6).map("".join)


@given(text_from("1", "90", "0.5", ".", "s", "m", "h", "d", "-", " ", "9" * 400, "e9", "٣"))
def test_a_length_is_none_or_not_negative(text):
    length = parse_length(text)
    assert length is None or 0 <= length < 2**63


@given(st.integers(0, 999), st.integers(0, 999), st.integers(0, 999))
def test_the_parts_of_a_length_add_up(hours, minutes, seconds):
    expected = (hours * 3600 + minutes * 60 + seconds) * 1000
    assert parse_length(f"{hours}h{minutes}m{seconds}s") == expected


@given(text_from("@", "ann", "bob", "me", "AGENT:", "*", "claude", "/", "human:", "role:", " "))
def test_an_address_leads_somewhere_or_is_refused(text):
    assert normalise(normalise(text)) == normalise(text)
    with suppress(Refused):
        target = validate_mailbox_target(text, "@ann", SEATS)
        assert target in ("@ann", "@Bob", "AGENT:*") or target.startswith(("human:", "role:"))


@given(text_from("127.0.0.1", "[", "]", "::1", ":", "80", "65536", "-", "²"))
@example("[]:80")
def test_a_listening_address_has_a_host_and_a_port(text):
    with suppress(ValueError):
        host, port = parse_address(text)
        assert host
        assert 0 <= port < 65536


@given(st.ip_addresses(), st.integers(0, 65535))
def test_a_listening_address_survives_printing(host, port):
    address = Address(str(host), port)
    assert parse_address(str(address)) == address


hook_inputs = st.fixed_dictionaries(
    {"hook_event_name": st.sampled_from(["Stop", "AfterAgent", "PostModelRequest"]) | anything},
    optional=dict.fromkeys(("session_id", "agent_id", "status", "turn_id", "cwd"), anything)
    | {"transcript_path": anything.filter(lambda value: not isinstance(value, str))},
)


@given(hook_inputs.map(json.dumps).map(str.encode) | st.binary(), st.sampled_from([None, *HOSTS]))
def test_hook_input_is_an_event_or_is_refused(raw, host):
    with suppress(Refused):
        event = read_event(raw, host)
        assert (event.host in HOSTS, event.kind in HookKind) == (True, True)
        assert isinstance(event.session + event.text("cwd"), str)


keys = "role cwd target server command run allow url window pace follow-up max-wakes family"
values = st.sampled_from(
    ["nan", "-1", "1e99", "true", "[]", "[1]", "{}", "1979-05-27", '["\\u0000"]']
)


@given(
    st.sampled_from(["exec", "acp", "tmux", "opencode", "codex", "openclaw"]),
    st.dictionaries(st.sampled_from(keys.split()), values | st.text().map(json.dumps), max_size=2),
)
def test_a_team_file_is_read_or_its_mistake_is_named(tmp_path_factory, host, settings):
    path = tmp_path_factory.getbasetemp() / "wake.toml"
    lines = [f"{key} = {value}" for key, value in settings.items()]
    path.write_text("\n".join(["[seats.ann]", f'host = "{host}"', *lines]))
    with suppress(ConfigError):
        assert list(read_checked(path).seats) == ["@ann"]
