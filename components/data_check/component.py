"""DataCheck: statistics of the data, and its drift from what the served model was trained on."""

import json

from google.protobuf.message import DecodeError
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import ExampleAnomalies, Examples, ExampleStatistics, Model

from components.data_check import statistics as stats
from components.io import model_folder, storage
from components.served_model.component import baseline_in
from components.served_model.snapshot import Served
from components.settings import DATA_LIMITS, BeamSettings, GateSettings
from components.step import Step, encoded
from components.transform.component import dataset_in
from components.verdict import Check, Verdict
from trainer.common import progress
from trainer.common.errors import WganError

STATISTICS_FILE = "Split-all/FeatureStats.pb"  # TFX's names
_ANOMALIES_FILE = "Split-all/SchemaDiff.pb"


def execute(
    examples: InputArtifact[Examples],
    statistics: OutputArtifact[ExampleStatistics],
    anomalies: OutputArtifact[ExampleAnomalies],
    gate: Parameter[str],
    beam: Parameter[str],
    served: InputArtifact[Model] = None,
) -> None:
    """Runs DataCheck: writes the data's statistics and the `data` check's verdict."""
    rows = dataset_in(examples).used()
    path = storage.join(statistics.uri, STATISTICS_FILE)
    now = stats.compute(rows, BeamSettings.model_validate_json(beam), path)
    if stats.image_count(now) != len(rows):
        raise WganError(
            f"Beam measured {stats.image_count(now):,} of {len(rows):,} images. "
            "Check the runner in beam.args."
        )
    settings = GateSettings.model_validate_json(gate)
    check, drifts = _check(now, baseline_in(served), settings, anomalies.uri)
    Verdict([check], {"drift": drifts}).save(anomalies.uri)
    statistics.split_names = anomalies.split_names = json.dumps(["all"])
    progress.finish("Data check", check.message)


class DataCheck(Step, runs=execute):
    """Checks that the data has not drifted or shrunk since the served model was trained.

    Example:
        check = DataCheck(examples=examples, served=served.outputs["model"])
        trainer = Trainer(examples=examples, anomalies=check.outputs["anomalies"])
    """

    def __init__(
        self,
        *,
        examples: Channel,
        served: Channel | None = None,
        gate: GateSettings | str = GateSettings(),
        beam: BeamSettings | str = BeamSettings(),
    ) -> None:
        gate = encoded(GateSettings, gate, include={"skip", *DATA_LIMITS})
        super().__init__(
            gate=gate, beam=encoded(BeamSettings, beam), examples=examples, served=served
        )


def _check(
    now: stats.Statistics, served: Served | None, gate: GateSettings, uri: str
) -> tuple[Check, dict[str, float]]:
    """With each property's drift."""
    if "data" in gate.skip:
        return Check.turned_off("data"), {}
    if served is None or served.version is None:
        return Check.not_run("data", "No model is served yet, so there is no earlier data."), {}
    try:
        before = stats.load(storage.join(served.folder, model_folder.DATA_STATISTICS))
        before = stats.respelled(before, now)
        vanished = sorted(stats.classes(before) - stats.classes(now))
    except (OSError, DecodeError, IndexError):
        message = f"Version {served.version} has no readable statistics of its data."
        if gate.accept_data_change == served.version:
            return Check.not_run("data", message).loosened_if(True), {}
        fix = f"To go on, set gate.accept_data_change={served.version}."
        return Check.failed("data", f"{message} {fix}"), {}
    found = stats.compare(now, before, gate.max_drift)
    storage.write(storage.join(uri, _ANOMALIES_FILE), found.SerializeToString())
    counts = stats.image_count(before), stats.image_count(now)
    change = stats.DataChange(served.version, *counts, vanished, stats.drifts(found))
    return stats.judge(change, gate), change.drifts
