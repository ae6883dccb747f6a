"""Give each request an id, and time and log it. Only its route's pattern is recorded, since paths name members."""

import logging
import random
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.problems import failure
from app.service.logs import request_id
from app.service.metrics import request_timer

METHODS = frozenset(HTTPMethod)
# These succeed so often that they are logged only at the level `debug`.
ROUTINE = frozenset(["/sidebar/{user}", "/events", "/tisa/policy", "/healthz", "/readyz", "/metrics", "/widget.js"])

logger = logging.getLogger("threadlift")


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        # An id is no secret, so it needs no call to the system, which would give up the interpreter lock.
        self._ids = random.Random()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0
        scope["request_id"] = id_ = self._ids.randbytes(16).hex()
        request_id.set(id_)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], (b"x-request-id", id_.encode())]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception:
            logger.exception("A request failed")
            if not status:
                await failure()(scope, receive, send_with_id)
        seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        request_timer(method, route, status).observe(seconds)
        level = logging.DEBUG if status < 400 and (route in ROUTINE or method == "OPTIONS") else logging.INFO
        if logger.isEnabledFor(level):
            fields = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
            logger.log(level, "request", extra={"fields": fields})
        return None
