"""The manifest: which wakes this machine accepts, and what it runs for them. Neo's format."""

import fcntl
import json
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from wake_daemon.errors import ConfigError
from wake_daemon.fields import Json
from wake_daemon.hosts.base import Adapter
from wake_daemon.hosts.registry import ADAPTERS
from wake_daemon.process.files import make_private_folder, read_text
from wake_daemon.wire.ed25519 import parse_public_key

VERSION = 1


@dataclass(frozen=True, slots=True)
class ManifestRoute:
    """A route of the manifest: whose wakes it takes, under which key, and how they are given."""

    seat: str
    key: str = field(repr=False)  # the route's HMAC key, or the daemon's public key
    adapter: Adapter = field(repr=False)
    ignored_settings: list[str]  # names in adapterConfig that the adapter does not have


class _Entry(BaseModel):
    """A route as it is written. Its adapter checks the two objects of settings."""

    agentIdentity: str = Field(min_length=1)
    signingKey: str | None = Field(None, min_length=1)
    publicKey: str | None = None
    harnessTargetMetadata: Json
    adapterConfig: Json = {}

    def key(self) -> str:
        """The one key by which the route's wakes are verified."""
        if self.signingKey and self.publicKey is None:
            return self.signingKey
        if self.signingKey or self.publicKey is None:
            raise ValueError("it needs either a publicKey or a signingKey, and not both")
        try:
            parse_public_key(self.publicKey)
        except ValueError:
            raise ValueError("publicKey must be whpk_ and 32 bytes in base64") from None
        return self.publicKey


def read_route(entry: object) -> ManifestRoute:
    """Raises `ValueError`, naming the field and never its value, which may be a secret."""
    if not isinstance(entry, dict):
        raise ValueError("a route must be an object")
    try:
        known = _Entry.model_validate(entry)
        kind = ADAPTERS.get(str(known.harnessTargetMetadata.get("adapter")))
        if kind is None:
            choices = ", ".join(ADAPTERS)
            raise ValueError(f"harnessTargetMetadata.adapter must be one of {choices}")
        adapter = kind.model_validate(known.harnessTargetMetadata | known.adapterConfig)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        raise ValueError(f"{name}: {problem['msg'].removeprefix('Value error, ')}") from None
    names = {each.alias for each in kind.model_fields.values()}
    ignored = [name for name in known.adapterConfig if name not in names]
    return ManifestRoute(known.agentIdentity, known.key(), adapter, ignored)


def parse_manifest(text: str, name: object) -> tuple[Json, dict[str, ManifestRoute]]:
    """The document as it is written, which edits must preserve, and its routes by their id."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{name}, line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except (ValueError, RecursionError):
        raise ConfigError(f"{name}: the JSON is too deep, or holds too long a number") from None

    def fault(near: str, problem: str) -> ConfigError:
        line = text.count("\n", 0, max(0, text.find(f'"{near}"'))) + 1
        return ConfigError(f"{name}, line {line}: {problem}")

    if not isinstance(document, dict) or document.get("schemaVersion") != VERSION:
        raise fault("schemaVersion", f"this release needs schemaVersion to be the number {VERSION}")
    if not isinstance(document.get("routes"), dict):
        raise fault("routes", "routes must be an object, keyed by subscription id")
    routes = {}
    for subscription_id, entry in document["routes"].items():
        try:
            routes[subscription_id] = read_route(entry)
        except ValueError as error:
            raise fault(subscription_id, f"route {subscription_id}: {error}") from None
    return document, routes


def load_manifest(path: Path) -> tuple[Json, dict[str, ManifestRoute]]:
    text = read_text(path)
    if path.stat().st_mode & 0o066:
        raise ConfigError(
            f"other users can read or write {path}, which holds commands and may hold keys;"
            f" run: chmod 600 {shlex.quote(str(path))}"
        )
    return parse_manifest(text, path)


def new_manifest(routes: Json) -> Json:
    return {"schemaVersion": VERSION, "routes": routes}


@contextmanager
def editing(path: Path) -> Iterator[Json]:
    """Yield the routes to change in place. The file is replaced whole, and only if they changed."""
    path = path.resolve()
    make_private_folder(path.parent)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        document = load_manifest(path)[0] if path.exists() else new_manifest({})
        before = deepcopy(document)
        yield document["routes"]
        if document != before:
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
                draft.write(json.dumps(document, indent=2) + "\n")
                draft.flush()
                os.fsync(draft.fileno())
            Path(draft.name).replace(path)
    finally:
        os.close(folder)
