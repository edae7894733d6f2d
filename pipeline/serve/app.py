"""The routes: TensorFlow Serving's REST API, a PNG by URL, and a page."""

import re
from pathlib import Path
from typing import Annotated, Any

import jinja2
import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from pipeline.local.served import label_number
from pipeline.serve import protocol
from pipeline.serve.models import Model, Models, NotServed
from trainer.errors import InputError

MOST_BYTES = 4 << 20
_PER_PAGE = 48
_LARGEST_SEED = 2**63 - 1

Seed = Annotated[int, Query(ge=-_LARGEST_SEED - 1, le=_LARGEST_SEED)]
_PAGES = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)


def _named_model(request: Request) -> Model:
    models: Models = request.app.state.models
    name, version = request.path_params["name"], request.path_params.get("version")
    if name != models.name:
        raise NotServed(f"Could not find any versions of model {name}")
    if version is not None and not re.fullmatch(r"[0-9]{1,19}", version):
        raise InputError("A version is a whole number of at most 19 digits.")
    return models.get(None if version is None else int(version))


Named = Annotated[Model, Depends(_named_model)]
_of_a_model = APIRouter()


@_of_a_model.get("/metadata")
def metadata(name: str, model: Named) -> dict[str, Any]:
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(model.version)},
        "metadata": {"signature_def": {"signature_def": model.signature_defs}},
    }


@_of_a_model.get("/image.png")
def image(model: Named, seed: Seed = 0, label: str = "") -> Response:
    inputs = {"seed": np.array([seed], np.int64)}
    if label or model.labels:
        number = label_number(model.labels, label) if label else seed % len(model.labels)
        inputs["label"] = np.array([number], np.int64)
    (png,) = model.predict("png", inputs)["png_bytes"]
    return Response(png, headers=_naming(model), media_type="image/png")


async def predict(request: Request, model: Named) -> Response:
    body = await request.body()

    def compute() -> bytes:
        asked = protocol.parse(body, model.signatures, model.most_images)
        return protocol.answer(model.predict(asked.signature, asked.inputs), asked.in_rows)

    content = await run_in_threadpool(compute)
    return Response(content, headers=_naming(model), media_type="application/json")


def status(request: Request, model: Named) -> dict[str, Any]:
    every = "version" not in request.path_params
    versions = request.app.state.models.versions if every else [model.version]
    sound = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    return {"model_version_status": [{"version": str(n), **sound} for n in reversed(versions)]}


def page(request: Request, seed: Seed = 0, label: str = "") -> HTMLResponse:
    models: Models = request.app.state.models
    model, first = models.current, min(seed, _LARGEST_SEED - _PER_PAGE)
    chosen = model.labels[label_number(model.labels, label)] if label else ""
    seeds = range(first, first + _PER_PAGE)
    template = _PAGES.get_template("page.html")
    return HTMLResponse(template.render(name=models.name, model=model, seeds=seeds, label=chosen))


def _naming(model: Model) -> dict[str, str]:
    return {"X-Model-Version": str(model.version)}


async def _too_large_as_json(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Starlette refuses in plain text, and this protocol's clients read JSON."""
    if (response := await call_next(request)).status_code != 413:
        return response
    return JSONResponse({"error": f"A request may be at most {MOST_BYTES >> 20} MiB."}, 413)


def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return JSONResponse({"error": "; ".join(problems)}, 400)
    return JSONResponse({"error": str(error)}, 404 if isinstance(error, NotServed) else 400)


def create(models: Models) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.models = models
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_BYTES)
    app.middleware("http")(_too_large_as_json)
    app.get("/")(page)
    for prefix in ("/v1/models/{name}/versions/{version}", "/v1/models/{name}"):
        app.post(f"{prefix}:predict")(predict)
        app.get(prefix)(status)
        app.include_router(_of_a_model, prefix=prefix)
    for kind in (InputError, NotServed, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refusal)
    return app
