"""ServedModel: finds the baseline in the serving folder, the truth about what is served."""

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.types.standard_artifacts import Model

from components.io import model_folder
from components.registry.folder import ServingFolder
from components.served_model import snapshot
from components.step import THIS_RUN, Step
from trainer.common import progress


def execute(
    model: OutputArtifact[Model], serving_folder: Parameter[str], run_id: Parameter[str]
) -> None:
    """Runs ServedModel: copies the served version into `model`, and records its number."""
    version = snapshot.take(ServingFolder(serving_folder), model.uri)
    model.set_int_custom_property("served_version", version or 0)
    progress.finish("Served model", f"version {version}" if version else "none yet")


def baseline_in(artifact: Model | None) -> snapshot.Served | None:
    """Returns the baseline in a Model artifact, or None if there is none.

    The artifact is this step's output, or any other Model, such as one that a Resolver found.
    """
    if artifact and artifact.has_custom_property("served_version"):
        return snapshot.load(artifact.uri)
    return artifact and snapshot.Served(model_folder.in_artifact(artifact.uri))


class ServedModel(Step, runs=execute):
    """Copies the model that is being served, as the baseline for later steps.

    Example:
        served = ServedModel(serving_folder="/srv/photos")
        gate = GanEvaluator(examples=examples, model=model, baseline_model=served.outputs["model"])

    `run_id` keeps this step, and every step after it, out of TFX's cache.
    """

    def __init__(self, *, serving_folder: str, run_id: str = THIS_RUN) -> None:
        super().__init__(serving_folder=serving_folder, run_id=run_id)
