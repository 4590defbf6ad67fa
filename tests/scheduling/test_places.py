"""Where the daemon goes when its place in the log is lost."""

import pytest

from wake_daemon.scheduling.inputs.log_position import Cursor, PositionLoss, relocate

HEAD = Cursor(90, "MESSAGE:1", "nodes")


@pytest.mark.parametrize(
    ("lost", "same_graph", "found"),
    [
        (None, True, (HEAD, PositionLoss.NO_CURSOR)),
        (Cursor(49), True, (Cursor(49), PositionLoss.COMPACTED)),
        (Cursor(50), True, (HEAD, PositionLoss.OTHER_GRAPH)),
        (Cursor(49), False, (HEAD, PositionLoss.OTHER_GRAPH)),
    ],
)
def test_only_rows_that_are_surely_new_are_read(lost, same_graph, found):
    assert relocate(lost, 50, HEAD, same_graph=same_graph) == found
