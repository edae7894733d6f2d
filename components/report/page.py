"""The report of a run, or of `wgan gate`: one HTML file that loads nothing from outside."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from components.evaluator.reference import Collection, Reference, Source
from components.io import model_folder, storage, templates
from components.report import charts, exhibits
from components.results import DataSummary, Judgement, RunRecord
from components.served_model.snapshot import Served
from trainer.common.names import private
from trainer.record import Record


def render(
    result: Judgement,
    data: DataSummary,
    provenance: dict[str, Any],
    reference: Reference,
    candidate: Source,
    baseline: Served | Collection | None,
    earlier_runs: Sequence[RunRecord] = (),
) -> bytes:
    """Returns the HTML report of a verdict, with its pictures and charts embedded."""
    sources: dict[str, Source] = {"Candidate": candidate}
    if isinstance(baseline, Served):
        sources[baseline.title.removeprefix("the ").capitalize()] = baseline.folder
    elif baseline:
        sources["Baseline"] = baseline
    record = _training_record(candidate)
    pairs, strangest = exhibits.nearest_and_furthest(reference, candidate)
    seen = [c for c in result.checks if c.name == "artifacts" and c.value is not None]
    is_marked = any(check.status == "failed" or check.is_near_limit for check in seen)
    return templates.render(
        Path(__file__).with_name("page.html"),
        run=result,
        data=data,
        origin=provenance,
        grids=exhibits.grids(reference, sources),
        shared=exhibits.shared(reference, candidate) if is_marked else {},
        classes=exhibits.by_class(reference, candidate),
        strangest=strangest,
        pairs=pairs,
        of_data=exhibits.OF_DATA,
        record=record,
        curves=charts.training(record) if record else {},
        trend=charts.trend([*earlier_runs, result]) if isinstance(result, RunRecord) else None,
        config=_as_yaml(provenance["config"]),
        skip_reasons=data.skip_reasons,
    )


def _training_record(candidate: Source) -> Record | None:
    with contextlib.suppress(OSError, ValueError):  # the checks say what is wrong with it
        if isinstance(candidate, str):
            return Record.decode(storage.read(storage.join(candidate, model_folder.RECORD)))
    return None


def _as_yaml(config: dict[str, Any]) -> str:
    if patterns := config.get("data", {}).get("exclude"):
        config = config | {"data": config["data"] | {"exclude": list(map(private, patterns))}}
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
