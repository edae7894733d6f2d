"""The routes: TensorFlow Serving's REST API, a PNG by URL, and what operators ask for."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from google.protobuf import json_format
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serve import pages, protocol
from pipeline.serve.models import Model, Models, NotServed
from pipeline.serve.monitor import Exchange, Monitor
from pipeline.serve.protocol import MOST_BYTES
from trainer.common.errors import InputError
from trainer.common.progress import escape_controls

# Predictions. Each holds the interpreter in turn while it writes JSON, and /health waits for all.
_AT_ONCE = 2
VERSION_HEADER = "X-Model-Version"
_PATIENCE_SECONDS = 30  # for the rest of a body that is refused


def _add_middleware(app: FastAPI, monitor: Monitor, origins: Sequence[str]) -> None:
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


def _named_model(request: Request) -> Model:
    models: Models = request.app.state.models
    name, version = request.path_params["name"], request.path_params.get("version")
    if version is not None and not re.fullmatch(r"[0-9]{1,19}", version):
        raise InputError("A version is a whole number of at most 19 digits.")
    model = models.named(name, None if version is None else int(version))
    request.scope["exchange"].version = model.version
    return model


Named = Annotated[Model, Depends(_named_model)]
_of_a_model = APIRouter()


@_of_a_model.get("/metadata")
def metadata(name: str, model: Named) -> dict[str, Any]:
    """Answers with the model's signatures and classes, in TensorFlow Serving's form."""
    signatures = {
        key: json_format.MessageToDict(definition, preserving_proto_field_name=True)
        for key, definition in model.signature_defs.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(model.version)},
        "metadata": {
            "signature_def": {"signature_def": signatures},
            "labels": model.classes.listed,
        },
    }


@_of_a_model.get("/image.png")
def image(request: Request, model: Named, seed: pages.Seed = 0, label: str = "") -> Response:
    """Answers with the PNG for one seed and class."""
    png = pages.png_of(model, seed, label)
    request.scope["exchange"].images = 1
    return Response(png, headers=_naming(model), media_type="image/png")


async def predict(request: Request, model: Named) -> Response:
    """Answers a TensorFlow Serving predict request, computed off the event loop."""
    body = await request.body()

    def compute() -> bytes:
        is_packed = request.headers.get("Content-Encoding", "").lower() == "gzip"
        asked = protocol.parse(protocol.gunzipped(body) if is_packed else body, model.interface)
        outputs = model.predict(asked.signature, asked.inputs)
        request.scope["exchange"].images = len(next(iter(outputs.values())))
        return protocol.answer(outputs, asked.in_rows)

    async with request.app.state.turns:
        content = await run_in_threadpool(compute)
    return Response(content, headers=_naming(model), media_type="application/json")


def status(request: Request, model: Named) -> dict[str, Any]:
    """Answers with the state of the named version, or of all versions, newest first."""
    every = "version" not in request.path_params
    versions = request.app.state.models.versions if every else [model.version]
    sound = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    return {"model_version_status": [{"version": str(n), **sound} for n in reversed(versions)]}


def labelled_version(name: str) -> None:
    """Refuses a request for a version by label, which this server does not support."""
    raise InputError(
        f"Versions have no labels here. Use /v1/models/{name}/versions/N, or no version."
    )


async def health(request: Request) -> JSONResponse:
    """Answers with the served version, or with 503 if there is none.

    It needs no thread, so it answers however many requests wait for one.
    """
    if version := request.app.state.models.version:
        return JSONResponse({"status": "ok", "version": version})
    return JSONResponse({"error": "No version is served yet."}, 503)


async def metrics(request: Request) -> Response:
    """Answers with the Prometheus metrics."""
    content, kind = request.app.state.monitor.metrics()
    return Response(content, media_type=kind)


def _naming(model: Model) -> dict[str, str]:
    return {VERSION_HEADER: str(model.version)}


def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return JSONResponse({"error": "; ".join(problems)}, 400)
    # It may quote the request, whose JSON can hold what UTF-8 cannot.
    return JSONResponse(
        {"error": escape_controls(str(error))}, 404 if isinstance(error, NotServed) else 400
    )


def create(models: Models, monitor: Monitor | None = None, origins: Sequence[str] = ()) -> FastAPI:
    """Returns the FastAPI app, with its routes, middleware and error handlers."""
    app = FastAPI(openapi_url=None)
    app.state.models, app.state.monitor = models, monitor or Monitor(lambda: models.version)
    app.state.turns = asyncio.Semaphore(_AT_ONCE)
    _add_middleware(app, app.state.monitor, origins)
    app.include_router(pages.router)
    app.get("/health")(health)
    app.get("/metrics")(metrics)
    app.api_route("/v1/models/{name}/labels/{_:path}", methods=["GET", "POST"])(labelled_version)
    for prefix in ("/v1/models/{name}/versions/{version}", "/v1/models/{name}"):
        app.post(f"{prefix}:predict")(predict)
        app.get(prefix)(status)
        app.include_router(_of_a_model, prefix=prefix)
    for kind in (InputError, NotServed, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refusal)
    return app
