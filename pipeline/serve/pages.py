"""Pages for people: the served model's samples, and a staged model's beside them."""

import re
from pathlib import Path
from typing import Annotated

import jinja2
import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from components.io import privacy, storage
from components.io.text import figure
from components.report import runs
from components.results import Assessment
from pipeline.serve.models import Model, Models, NotServed

_PER_PAGE = 48
_LARGEST_SEED = 2**63 - 1
_PAGES = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
_PAGES.filters["figure"] = figure

Seed = Annotated[int, Query(ge=-_LARGEST_SEED - 1, le=_LARGEST_SEED)]
router = APIRouter()


def png_of(model: Model, seed: int, label: str) -> bytes:
    """Returns the model's PNG for a seed. With no label, the seed picks the class."""
    inputs = {"seed": np.array([seed], np.int64)}
    if label or model.labels:
        number = model.classes.number(label) if label else model.classes.for_seed(seed)
        inputs["label"] = np.array([number], np.int64)
    (png,) = model.predict("png", inputs)["png_bytes"]
    return bytes(png)


@router.get("/")
def page(request: Request, seed: Seed = 0, label: str = "") -> Response:
    """Shows the served model's samples, or redirects to the staged model if none is served."""
    models: Models = request.app.state.models
    if models.current is None:
        return RedirectResponse("staged")
    return _rendered("page.html", models, models.current, seed, label, waiting=models.waiting)


@router.get("/runs")
def past_runs(request: Request) -> Response:
    """Shows the page of all kept runs."""
    serving = request.app.state.models.serving
    return HTMLResponse(runs.render(serving, lambda path: f"runs{path.removeprefix(serving.path)}"))


@router.get("/runs/{place:path}/report.html")
def report(request: Request, place: str) -> Response:
    """Shows the report of a version or a staged model, which holds no real image."""
    page = storage.join(request.app.state.models.serving.path, place, privacy.PAGE)
    if not (re.fullmatch(r"[0-9]{1,19}|staged/[\w-]{1,63}", place) and storage.is_file(page)):
        raise NotServed("There is no such report.")
    return HTMLResponse(storage.read(page))


@router.get("/staged")
def preview(request: Request, run: str = "", seed: Seed = 0, label: str = "") -> Response:
    """Shows a staged model's samples and verdict, beside the served model's samples."""
    models: Models = request.app.state.models
    staged = models.staged(run or None)
    facts = {
        "staged": staged,
        "served": models.current,
        "waiting": models.waiting,
        "obstacle": staged.obstacle(models.serving),
        "gate": Assessment(**staged.manifest),
    }
    return _rendered("preview.html", models, models.preview(staged), seed, label, **facts)


@router.get("/staged/{run}/image.png")
def preview_image(request: Request, run: str, seed: Seed = 0, label: str = "") -> Response:
    """Answers with one PNG from a staged model."""
    models: Models = request.app.state.models
    return Response(png_of(models.preview(models.staged(run)), seed, label), media_type="image/png")


def _rendered(
    template: str, models: Models, model: Model, seed: int, label: str, **more: object
) -> HTMLResponse:
    first = min(seed, _LARGEST_SEED - _PER_PAGE)
    chosen = model.classes.names[model.classes.number(label)] if label else ""
    values = {"name": models.name, "model": model, "seeds": range(first, first + _PER_PAGE)}
    return HTMLResponse(_PAGES.get_template(template).render(**values, label=chosen, **more))
