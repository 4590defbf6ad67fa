"""`surface.txt` lists what programs may rely on. A line goes only with a step in the changelog."""

import inspect
import re
from collections import Counter
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

import wake_daemon
from wake_daemon.cli.app import build_app
from wake_daemon.config.settings import VARIABLES
from wake_daemon.server.mcp.tools import Tools


def parameters(kind, name, function):
    yield f"{kind} {name}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = f" at {place}" if kind == "python" and each.kind != each.KEYWORD_ONLY else ""
        required = " required" if each.default is each.empty else ""
        if each.name != "self":
            yield f"{kind} {name} {each.name}{where}{required}"


def fields(path, model):
    for name, field in model.model_fields.items():
        yield f"python {path}.{name}"
        for kind in (field.annotation, *getattr(field.annotation, "__args__", ())):
            if inspect.isclass(kind) and issubclass(kind, BaseModel):
                yield from fields(f"{path}.{name}", kind)


def python():
    for name in wake_daemon.__all__:
        value = getattr(wake_daemon, name)
        if inspect.isfunction(value) or value is wake_daemon.HeartbeatTargets:
            yield from parameters("python", name, value)
        else:
            yield f"python {name}"
    yield from fields("Digest", wake_daemon.Digest)


def commands(path, command):
    yield path
    for place, each in enumerate(command.params):
        required = " required" if each.required else ""
        for name in each.opts:
            yield f"{path} {name if name.startswith('-') else f'<{name}> at {place}'}{required}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{path} {name}", inner)


def surface():
    yield from python()
    yield from commands("wake-daemon", get_command(build_app()))
    yield from (f"variable {name}" for names in VARIABLES.values() for name in names)
    for name, tool in vars(Tools).items():
        if not name.startswith("_"):
            yield from parameters("tool", name, tool)


def test_the_public_surface_is_as_listed():
    listed = Path(__file__).with_name("surface.txt").read_text().splitlines()
    # What was required may become optional. Both of its lines are then listed.
    relaxed = {f"{line} required" for line in listed} & set(listed)
    assert set(surface()) == set(listed) - relaxed


def test_no_two_classes_have_one_name():
    sources = Path(wake_daemon.__file__).parent.rglob("*.py")
    names = [name for each in sources for name in re.findall(r"(?m)^class (\w+)", each.read_text())]
    assert [name for name, count in Counter(names).items() if count > 1] == []
