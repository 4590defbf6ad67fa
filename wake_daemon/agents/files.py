"""What is kept on disk for each seat whose agent we run."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from wake_daemon.agents.transcript import Transcript
from wake_daemon.process.clock import Clock
from wake_daemon.process.files import replace_private_file
from wake_daemon.process.logs import log
from wake_daemon.process.tree import ProcessTree

FOLDER = "agents"  # in the receiver's folder


@dataclass(slots=True)
class SavedAgent:
    """What the next receiver must know of a seat's agent, should this one be killed."""

    seat: str
    graph: str | None
    conversation: str | None = None
    conversation_of: str | None = None  # the host and the folder that it belongs to
    briefing: str | None = None  # the last that the conversation was given
    failed_resumes: int = 0
    tree: ProcessTree | None = None  # while the agent runs
    turn: str | None = None  # while one is active


class AgentFiles:
    """The two files of one seat's agent: what is saved of it, and its transcript."""

    def __init__(self, path: Path, saved: SavedAgent, clock: Clock) -> None:
        self._path, self.saved = path, saved
        self.transcript = Transcript(path.with_suffix(".log"), clock)
        self.is_behind = False  # the last save failed

    def save(self) -> None:
        """A failure is only logged, since the agent can work without this file."""
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            replace_private_file(self._path, json.dumps(asdict(self.saved)))
        except OSError as error:
            if not self.is_behind:
                log.warning("agent.not_saved", seat=self.saved.seat, error=str(error))
            self.is_behind = True
        else:
            self.is_behind = False


def files_of(receiver_dir: Path, seat: str, graph: Path | None, clock: Clock) -> AgentFiles:
    path = saved_path(receiver_dir, seat, graph)
    return AgentFiles(
        path, read_saved(path) or SavedAgent(seat, str(graph) if graph else None), clock
    )


def read_saved(path: Path) -> SavedAgent | None:
    try:
        return TypeAdapter(SavedAgent).validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        log.warning("agent.file_unreadable", path=str(path))
        return None


def saved_path(receiver_dir: Path, seat: str, graph: Path | None) -> Path:
    """Two graphs may each have a seat of one name."""
    key = hashlib.sha256(repr((seat, graph and str(graph.resolve()))).encode()).hexdigest()[:16]
    name = re.sub(r"[^a-zA-Z0-9_-]", "", seat)[:64]
    return receiver_dir / FOLDER / f"{name}-{key}.json"


def transcript_path(receiver_dir: Path, seat: str, graph: Path | None) -> Path:
    return saved_path(receiver_dir, seat, graph).with_suffix(".log")
