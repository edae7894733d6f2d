"""Pushes a model only on the strength of two blessings for that very model."""

from dataclasses import dataclass, field
from typing import Any

from components import model_folder, storage
from components.registry import rejections, staged
from components.registry.folder import ServingFolder
from components.verdict import BLESSED, INFRA_BLESSED, Verdict
from trainer.errors import WganError
from trainer.settings import digest

_WAITS = "it waits for approval"


@dataclass(frozen=True)
class Candidate:
    model: str
    blessing: str  # the evaluator's folder
    infra_blessing: str | None  # the serving check's, if the pipeline has one
    provenance: dict[str, Any] = field(default_factory=dict)  # for the manifest


@dataclass(frozen=True)
class Push:
    version: int | None
    why_not: str | None = None
    staged: str | None = None  # the id under which it waits


def push(candidate: Candidate, serving: ServingFolder, keep: int, approval: bool = False) -> Push:
    """With `approval`, the model is only staged."""
    model, hashes = candidate.model, model_folder.file_hashes(candidate.model)
    scored = _blessing(candidate.blessing, BLESSED, hashes)
    infra = candidate.infra_blessing
    tried = _blessing(infra, INFRA_BLESSED, hashes) if infra else Verdict([])
    with serving.changing() as change:
        if not (scored and tried):
            change.clean(keep=None)
            return Push(None, "the gate blocked the model")
        served, identity = serving.served(), model_folder.identity(model)
        waiting = staged.ready(serving, identity) if approval else None
        if served and model_folder.holds(serving.version_path(served), identity):
            outcome = Push(None, f"version {served} is already this model")
        elif serving.is_withdrawn(model):
            outcome = Push(None, "the model of this data and these settings was rolled back")
        elif waiting and waiting.run_id == candidate.provenance.get("run_id"):  # a second try
            outcome = Push(None, _WAITS, waiting.run_id)
        elif waiting or rejections.of(serving, identity):
            outcome = Push(None, staged.held_back(serving, identity))
        elif scored.knows_served and served != scored.baseline_version:
            raise WganError(
                f"Nothing was pushed: {serving.path} changed to version {served} while this "
                "candidate was being judged. Run again to compare with it."
            )
        else:
            manifest = scored.joined(tried).summary() | candidate.provenance
            manifest |= {"files": hashes, "replaces": served, "identity": identity}
            if approval:
                outcome = Push(None, _WAITS, change.stage(model, manifest, keep))
            else:
                outcome = Push(change.add(model, manifest))
        change.clean(keep)
    return outcome


def _blessing(folder: str, marker: str, hashes: dict[str, str]) -> Verdict | None:
    """The verdict in `folder`, if it blesses the model with these files."""
    try:
        verdict = Verdict.load(folder)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise WganError(f"Nothing was pushed: {folder} holds no readable verdict.") from error
    if not (verdict.checks and verdict.blessed and storage.is_file(storage.join(folder, marker))):
        return None
    if verdict.model_digest != digest(hashes):
        raise WganError(f"Nothing was pushed: the blessing in {folder} is for another model.")
    return verdict
