"""Pushes a model only on the strength of a blessing for that very model."""

from dataclasses import dataclass

from components import model_folder, storage
from components.served_model.snapshot import Served
from components.serving_folder import ServingFolder
from components.verdict import BLESSED, Verdict
from trainer.errors import WganError
from trainer.settings import digest


@dataclass(frozen=True)
class Push:
    version: int | None
    message: str


def push(candidate: str, blessing: str, serving: ServingFolder, keep: int) -> Push:
    try:
        verdict = Verdict.load(blessing)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise WganError(f"Nothing was pushed: {blessing} holds no readable verdict.") from error
    if not (
        verdict.checks and verdict.blessed and storage.is_file(storage.join(blessing, BLESSED))
    ):
        return Push(None, "nothing pushed, because the gate blocked the model")
    hashes = model_folder.file_hashes(candidate)
    if digest(hashes) != verdict.model_digest:
        raise WganError(f"Nothing was pushed: the blessing in {blessing} is for another model.")

    served = serving.served()
    run_key = model_folder.read(candidate, model_folder.TRAINING).get("run_key")
    if served and run_key and Served(serving.version_path(served)).is_whole_result_of(run_key):
        return Push(None, f"nothing pushed, because version {served} is already this model")
    manifest = verdict.summary() | {"files": hashes}
    version = serving.publish(candidate, manifest, verdict.baseline_version, keep)
    return Push(version, f"version {version}")
