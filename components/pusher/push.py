"""Pushes a model only on the strength of two blessings for that very model."""

from dataclasses import dataclass, field
from typing import Any

from components.io import model_folder, storage
from components.registry import policy, rejections, staged
from components.registry.change import changing
from components.registry.folder import ServingFolder
from components.verdict import BLESSED, INFRA_BLESSED, Verdict
from trainer.common.errors import WganError
from trainer.common.hashes import digest

_WAITS = "it waits for approval"


class Outdated(WganError):
    """Raised when another model has been served since this candidate was judged."""


@dataclass(frozen=True)
class Candidate:
    """A model to push, with the folders of its blessings."""

    model: str
    blessing: str  # the evaluator's folder
    infra_blessing: str | None  # the serving check's, if the pipeline has one
    provenance: dict[str, Any] = field(default_factory=dict)  # for the manifest


@dataclass(frozen=True)
class Push:
    """The outcome of a push: the new version, or why there is none."""

    version: int | None
    why_not: str | None = None
    staged: str | None = None  # the id under which it waits


def push(
    candidate: Candidate,
    serving: ServingFolder,
    keep: int | None = None,
    approval: bool | None = None,
) -> Push:
    """Publishes a blessed candidate as the next version, stages it, or says why it does neither.

    `keep` and `approval` change the folder's policy, which decides whether the model must wait.
    """
    model, hashes = candidate.model, model_folder.file_hashes(candidate.model)
    scored = _blessing(candidate.blessing, BLESSED, hashes)
    infra = candidate.infra_blessing
    tried = _blessing(infra, INFRA_BLESSED, hashes) if infra else Verdict([])
    identity, run_id = model_folder.identity(model), candidate.provenance.get("run_id")
    with changing(serving) as change:
        rules = policy.update(serving, approval, keep)
        if not (scored and tried):
            verdicts = map(Verdict.load, filter(None, (candidate.blessing, infra)))
            failed = [c.name for one in verdicts for c in one.checks if c.status == "failed"]
            change.mark_blocked(identity, run_id, failed)
            change.tidy(keep=None)
            return Push(None, "the gate blocked the model")
        served, must_wait = serving.served(), rules.approval or policy.follows_rollback(serving)
        waiting = staged.ready(serving, identity) if must_wait else None
        if served and model_folder.holds(serving.version_path(served), identity):
            outcome = Push(None, f"version {served} is already this model")
        elif serving.is_withdrawn(model):
            outcome = Push(None, "the model of this data and these settings was rolled back")
        elif waiting and waiting.run_id == run_id:  # a second try
            outcome = Push(None, _WAITS, waiting.run_id)
        elif waiting or rejections.find_rejection(serving, identity):
            outcome = Push(None, staged.held_back(serving, identity))
        elif scored.knows_served and served != scored.baseline_version:
            raise Outdated(
                f"Nothing was pushed: {serving.path} changed to version {served} while this "
                "candidate was being judged. Run again to compare with it."
            )
        else:
            manifest = scored.joined(tried).summary() | candidate.provenance
            manifest |= {"files": hashes, "replaces": served, "identity": identity}
            if must_wait:
                why = _WAITS if rules.approval else f"{_WAITS} after a rollback"
                outcome = Push(None, why, change.stage(model, manifest, rules.keep))
            else:
                outcome = Push(change.add(model, manifest))
        change.tidy(rules.keep)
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
