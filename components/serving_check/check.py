"""Puts an export through its trial, and writes a blessing for that very model."""

from components import model_folder
from components.evaluator import specimens
from components.served_model.snapshot import Served
from components.serving_check import rule, trial
from components.settings import GateSettings
from components.verdict import Check, Verdict
from trainer.settings import digest


def check_export(model: str, blessing: str, served: Served | None, gate: GateSettings) -> Verdict:
    """`blessing` is the evaluator's folder, which holds some of the images that it scored."""
    is_off = "serving" in gate.skip
    check = Check.turned_off("serving") if is_off else _check(model, blessing, served, gate)
    hashed = digest(model_folder.file_hashes(model))
    return Verdict([check], turned_off=["serving"] if is_off else [], model_digest=hashed)


def _check(model: str, blessing: str, served: Served | None, gate: GateSettings) -> Check:
    scored = specimens.load(blessing)
    if scored is None:
        if Verdict.load(blessing).blessed:
            return Check.failed("serving", "The images that were scored are missing.")
        return Check.not_run("serving", "There is no model that gives images.")
    try:
        seen = trial.run(model, served.folder if served else None, list(scored["labels"]))
    except trial.TrialFailed as failure:
        return Check.failed(
            "serving",
            f"It fails in plain TensorFlow ({failure}). Custom networks may use only "
            "TensorFlow's own ops.",
        )
    promises = rule.Promises(
        scored["images"],
        model_folder.labels(model),
        model_folder.labels(served.folder) if served else [],
        served.version if served else None,
    )
    return rule.judge(seen, promises, gate)
