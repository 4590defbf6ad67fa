import pytest

from wake_daemon.errors import Refused
from wake_daemon.scheduling.inputs.rules import Pace, PolicyOverrides, check_tuning, read_overrides


def test_the_largest_values_are_accepted_and_read():
    metadata = {"coalesceWindow": 0, "pace": "prompt", "followUp": 86_400, "maxWakesPerHour": 3600}
    check_tuning(metadata)
    assert read_overrides(metadata) == PolicyOverrides(Pace.PROMPT, 86_400_000, 3600)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("pace", ["fast", 1, []]),
        ("followUp", [-1, 86_401, True, "5", float("nan")]),
        ("maxWakesPerHour", [-1, 3601, 1.5, True, "5"]),
        ("coalesceWindow", [-1, True, "5", float("nan")]),
    ],
)
def test_a_bad_value_is_refused_by_name_and_counts_as_left_out_if_stored(field, values):
    for value in values:
        with pytest.raises(Refused, match=field):
            check_tuning({field: value})
        assert read_overrides({field: value}) == PolicyOverrides()
