"""Open tasks: which ones a seat may claim, and the search for all of them."""

from wake_daemon.scheduling.inputs.task_state import OPEN_STATES
from wake_daemon.storage.graph.reader import GraphReader
from wake_daemon.storage.graph.schema import is_set, prop

NODES_A_PAGE = 2000

_INDEXED = "SELECT message_id FROM Mail WHERE next_mover IS NOT NULL"

# The plain search of the text spares most nodes from being parsed.
_PAGE = f"""
SELECT rowid, iif(
    id GLOB 'MESSAGE:*' AND instr(data, '"task"') AND {prop("n", "task.state")} IN {OPEN_STATES},
    id, NULL
) FROM Nodes n WHERE rowid > :after ORDER BY rowid LIMIT :limit
"""


def may_claim(task: str, seat: str) -> str:
    """SQL for whether a seat is offered a task that was sent to all. Both are rows of `Nodes`.

    The seat must have a receipt that it has not archived, or be an agent if there are no receipts.
    Neither it nor the originator may have blocked the other.
    """
    originator = prop(task, "from")
    receipts = f"SELECT 1 FROM Edges r WHERE r.source = {task}.id AND +r.type = 'DELIVERED_TO'"
    block = "SELECT 1 FROM Edges b WHERE b.type = 'BLOCKED_BY' AND b.target = {} AND b.source = {}"
    return f"""
    {prop(task, "task.state")} = 'Submitted' AND {seat}.id IS NOT {originator}
    AND iif(
        EXISTS ({receipts}),
        EXISTS ({receipts} AND +r.target = {seat}.id AND NOT {is_set(prop("r", "archivedAt"))}),
        {prop(seat, "accountType")} = 'agent'
    )
    AND NOT EXISTS ({block.format(originator, f"{seat}.id")})
    AND NOT EXISTS ({block.format(f"{seat}.id", originator)})
    """


class OpenTaskSearch:
    """Finds every open task. Neo's graph has no index of them, so it is read a page at a time."""

    def __init__(self, graph: GraphReader) -> None:
        self._graph = graph
        self._after: int | None = None  # the last row that was read; None while no search runs

    @property
    def is_running(self) -> bool:
        return self._after is not None

    def start(self) -> None:
        self._after = 0

    def next_page(self) -> list[str]:
        """The ids of some more open tasks. If the read fails, the next call repeats it."""
        if self._graph.has_mail_index:
            found, self._after = self._graph.rows(_INDEXED), None
            return [task_id for (task_id,) in found]
        found = self._graph.rows(_PAGE, {"after": self._after, "limit": NODES_A_PAGE})
        self._after = found[-1][0] if len(found) == NODES_A_PAGE else None
        return [task_id for _, task_id in found if isinstance(task_id, str)]
