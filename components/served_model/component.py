"""ServedModel: finds the baseline in the serving folder, the truth about what is served."""

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model

from components.registry.folder import ServingFolder
from components.served_model import snapshot
from trainer import progress


@component
def ServedModel(
    served: OutputArtifact[Model], serving_folder: Parameter[str], run_id: Parameter[str]
) -> None:
    """`run_id` keeps this step, and every step after it, out of TFX's cache."""
    version = snapshot.take(ServingFolder(serving_folder), served.uri)
    served.set_int_custom_property("served_version", version or 0)
    progress.finish("Served model", f"version {version}" if version else "none yet")
