"""`POST /wake`: the checks in their order, and the hand-over. A 2xx means the agent has it."""

import sqlite3
from collections import defaultdict

import anyio
from aiohttp import web
from aiohttp.http import HttpProcessingError

from wake_daemon.config.teams import OWNER
from wake_daemon.delivery.receiver.routes import Routes
from wake_daemon.errors import HandoverFailed, InvalidWake, SeatBusy
from wake_daemon.hosts.handover import Handover, wake_text
from wake_daemon.hosts.manifest import ManifestRoute
from wake_daemon.hosts.resources import Resources
from wake_daemon.process.clock import Clock
from wake_daemon.process.connections import Gate, peer_of
from wake_daemon.process.logs import log
from wake_daemon.storage.record import Record
from wake_daemon.times import SECOND
from wake_daemon.wire.digest import MAX_BODY_BYTES, SUBSCRIPTION_HEADER, Digest
from wake_daemon.wire.verify import verify_wake

READ_DEADLINE_SECONDS = 3.0


class WakeHandler:
    """Answers each request: verifies the wake, hands it to its agent once, and records that."""

    def __init__(
        self, routes: Routes, record: Record, resources: Resources, clock: Clock, gate: Gate
    ) -> None:
        self._routes, self._record, self._resources = routes, record, resources
        self._clock, self._gate = clock, gate
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._refusals: defaultdict[str | None, set[tuple[str, str]]] = defaultdict(set)

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        if (request.method, request.path) != ("POST", "/wake"):
            return _refusal(404, "not-found")
        route = self._routes.current().get(request.headers.get(SUBSCRIPTION_HEADER, ""))
        if route is None:
            return self._refuse(None, 404, "unknown-subscription")
        try:
            body = await _read_body(request)
            now = self._clock()
            digest = verify_wake(body, request.headers, route.key, now_ms=now, seat=route.seat)
            # Looking in the record, handing over and recording happen under one lock. Otherwise a
            # retry could be told `seat-busy` while its first attempt was being handed over.
            with self._gate.serving(peer_of(request.transport)):
                async with self._locks[route.seat]:
                    return await self._hand_over(request, route, digest, body)
        except InvalidWake as refusal:
            return self._refuse(route.seat, refusal.status, refusal.code)
        except SeatBusy as reason:
            return self._refuse(route.seat, 503, "seat-busy", str(reason))
        except HandoverFailed as reason:
            return self._refuse(route.seat, 502, "adapter-failed", str(reason))
        except sqlite3.Error as error:
            return self._refuse(route.seat, 503, "record-unavailable", str(error))

    async def _hand_over(
        self, request: web.BaseRequest, route: ManifestRoute, digest: Digest, body: bytes
    ) -> web.Response:
        # A digest that lists no source ids is known by its own id, which its retries share.
        source_ids = digest.payload.source_event_ids or (digest.event_id,)
        await self._resources.commands.settle(route.seat)
        await self._resources.in_flight.settle(route.seat)
        if await self._record.holds_all(route.seat, source_ids):
            log.info("wake.duplicate", seat=route.seat)
            return web.json_response({"status": "duplicate"})
        if request.transport is None:
            # Its sender tries again, and may already have been told `seat-busy` for these events.
            raise HandoverFailed("its sender stopped waiting before the hand-over began")
        adapter = route.adapter
        for_person = self._resources.team_folder is not None and route.seat == OWNER
        text = wake_text(digest, subjects=adapter.shows_subjects, for_person=for_person)
        is_urgent = digest.payload.breakdown.sent_to_me.highest_priority == "high"
        wake = Handover(route.seat, text, body, source_ids, is_urgent)
        try:
            with anyio.fail_after(adapter.attempt_timeout_ms / SECOND):
                await adapter.hand_over(wake, self._resources)
        except TimeoutError:
            raise HandoverFailed(f"no hand-over within {adapter.attempt_timeout_ms} ms") from None
        except OSError as error:
            raise HandoverFailed(str(error)) from None
        await self._record.add(route.seat, source_ids)
        self._refusals.pop(route.seat, None)
        log.info("wake.handed_over", seat=route.seat, count=len(source_ids))
        return web.json_response({"status": "accepted"}, status=202)

    def _refuse(self, seat: str | None, status: int, code: str, why: str = "") -> web.Response:
        """Senders retry, so each kind of refusal is logged once until the seat's next wake."""
        if (code, why) not in self._refusals[seat]:
            self._refusals[seat].add((code, why))
            write = log.info if code == "seat-busy" else log.warning
            write("wake.refused", seat=seat, error=code, **({"why": why} if why else {}))
        return _refusal(status, code)


async def _read_body(request: web.BaseRequest) -> bytes:
    body = bytearray()
    if (request.content_length or 0) <= MAX_BODY_BYTES:
        with anyio.move_on_after(READ_DEADLINE_SECONDS):
            try:
                while len(body) <= MAX_BODY_BYTES:
                    chunk = await request.content.readany()
                    if not chunk:
                        return bytes(body)
                    body += chunk
            except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
                raise InvalidWake(400, "invalid-json") from None
    raise InvalidWake(413, "body-too-large")


def _refusal(status: int, code: str) -> web.Response:
    headers = {"Retry-After": "2"} if status == 503 else None
    response = web.json_response({"error": code}, status=status, headers=headers)
    if status < 500:
        response.force_close()  # its body may be unread
    return response
