"""Where the daemon goes when its place in the log is lost."""

import pytest

from wake_daemon.core.cursor import Cursor, Loss, relocate

HEAD = Cursor(90, "MESSAGE:1", "nodes")


@pytest.mark.parametrize(
    ("lost", "same_graph", "found"),
    [
        (None, True, (HEAD, Loss.NO_CURSOR)),
        (Cursor(49), True, (Cursor(49), Loss.COMPACTED)),
        (Cursor(50), True, (HEAD, Loss.OTHER_GRAPH)),
        (Cursor(49), False, (HEAD, Loss.OTHER_GRAPH)),
    ],
)
def test_only_rows_that_are_surely_new_are_read(lost, same_graph, found):
    assert relocate(lost, 50, HEAD, same_graph=same_graph) == found
