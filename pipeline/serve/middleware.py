"""What every HTTP request passes through."""

import asyncio
import contextlib
from collections.abc import Sequence

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serve.monitor import Exchange, Monitor
from pipeline.serve.protocol import MOST_BYTES

VERSION_HEADER = "X-Model-Version"
_PATIENCE_SECONDS = 30  # for the rest of a body that is refused


def add(app: FastAPI, monitor: Monitor, origins: Sequence[str]) -> None:
    """Innermost first, so that a refusal is counted, and a browser may read it."""
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    app.add_middleware(_HeardOut)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=[VERSION_HEADER],
        )
    app.add_middleware(_Watched, monitor)


class _HeardOut:
    """Discards the rest of a request before answering it.

    Most clients read nothing until they have sent all, and would see a reset in place of a refusal.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_sending = "expect" not in Headers(scope=scope)  # such a client waits to be asked
        is_answered = False

        async def receiving() -> Message:
            nonlocal is_sending
            message = await receive()
            is_sending = message.get("more_body", False)
            return message

        async def discard_rest() -> None:
            while is_sending:
                await receiving()

        async def sending(message: Message) -> None:
            nonlocal is_answered
            if message["type"] == "http.response.start" and message["status"] >= 400:
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(discard_rest(), _PATIENCE_SECONDS)
                if is_answered := message["status"] == 413:  # in JSON, as Starlette's is not
                    error = f"A request may be at most {MOST_BYTES >> 20} MiB."
                    await JSONResponse({"error": error}, 413)(scope, receive, send)
            if not is_answered:
                await send(message)

        await self._app(scope, receiving, sending)


class _Watched:
    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app, self._monitor = app, monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        client, query = (scope["client"] or [""])[0], scope["query_string"].decode("latin-1")
        target = f"{scope['method']} {scope['path']}" + f"?{query}" * bool(query)
        scope["exchange"] = exchange = Exchange("rest", client, target[:500], code="500")

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.code = str(message["status"])
            await send(message)

        with self._monitor.watching(exchange):
            try:
                await self._app(scope, receive, noting)
            finally:
                exchange.route = getattr(scope.get("endpoint"), "__name__", exchange.route)
