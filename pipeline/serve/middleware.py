"""What every HTTP request passes through."""

from collections.abc import Sequence

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.base import RequestResponseEndpoint
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serve.limits import MOST_BYTES
from pipeline.serve.monitor import Exchange, Monitor

VERSION_HEADER = "X-Model-Version"


def add(app: FastAPI, monitor: Monitor, origins: Sequence[str]) -> None:
    """Innermost first, so that a refusal is counted, and a browser may read it."""
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    app.middleware("http")(_too_large_as_json)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=[VERSION_HEADER],
        )
    app.add_middleware(_Watched, monitor)


async def _too_large_as_json(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Starlette refuses in plain text, and this protocol's clients read JSON."""
    if (response := await call_next(request)).status_code != 413:
        return response
    return JSONResponse({"error": f"A request may be at most {MOST_BYTES >> 20} MiB."}, 413)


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
