"""The `serving` check: does the export answer as it was scored, and as its clients expect?"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from components.evaluator import golden_samples
from components.io import model_folder, storage
from components.served_model.snapshot import Served
from components.settings import GateSettings
from components.verdict import Check, Verdict
from trainer.common.hashes import digest
from trainer.devices import tpu_host

_OUTPUTS = {"serving_default": "image", "png": "png_bytes", "from_latent": "image"}
_ROUNDING = 2  # levels of 255; the images may have been scored on another kind of device
Interface = dict[str, dict[str, dict[str, str]]]  # signature, inputs or outputs, name: type

_MOST_SECONDS = 600


class TrialFailed(Exception):
    """Raised when the client process fails or does not answer in time."""


@dataclass(frozen=True)
class Trial:
    """What the client saw of the export: its interface, latency and images."""

    interface: Interface
    served_interface: Interface | None
    latency_ms: float  # the median, for one image
    images: dict[str, np.ndarray]  # by `SIGNATURE.together` and `SIGNATURE.alone`


def check_export(model: str, blessing: str, served: Served | None, gate: GateSettings) -> Verdict:
    """Tries the export in a fresh process, and returns a verdict with the `serving` check.

    `blessing` is the evaluator's folder, which holds some of the images that it scored.
    """
    is_off = "serving" in gate.skip
    check = Check.turned_off("serving") if is_off else _check(model, blessing, served, gate)
    hashed = digest(model_folder.file_hashes(model))
    return Verdict([check], turned_off=["serving"] if is_off else [], model_digest=hashed)


def _check(model: str, blessing: str, served: Served | None, gate: GateSettings) -> Check:
    scored = golden_samples.load(blessing)
    if scored is None:
        if Verdict.load(blessing).blessed:
            return Check.failed("serving", "The images that were scored are missing.")
        return Check.not_run("serving", "There is no model that gives images.")
    try:
        seen = run_trial(model, served.folder if served else None, list(scored["labels"]))
    except TrialFailed as failure:
        return Check.failed(
            "serving",
            f"It fails in plain TensorFlow ({failure}). Custom networks may use only "
            "TensorFlow's own ops.",
        )
    promises = Promises(
        scored["images"],
        model_folder.labels(model),
        model_folder.labels(served.folder) if served else [],
        served.version if served else None,
    )
    return judge(seen, promises, gate)


@dataclass(frozen=True)
class Promises:
    """What the export must match: the images that were scored, and the served model's labels."""

    scored: np.ndarray  # uint8 [n, H, W, C], of seeds 0 to n − 1
    labels: list[str]
    served_labels: list[str]
    served_version: int | None


def judge(trial: Trial, promises: Promises, settings: GateSettings) -> Check:
    """Returns the `serving` check, which fails on wrong answers, a broken interface or slowness."""
    if fault := next(_faults(trial, promises), None):
        return Check.failed("serving", f"{fault} The export is not fit to serve; train again.")
    saw = f"Plain TensorFlow serves the images that were scored, in {trial.latency_ms:.1f} ms each."
    if breaks := "; ".join(_breaks(trial, promises)):
        version = promises.served_version
        if version is None:  # a model that is no version of a serving folder
            return Check.failed("serving", f"It would break the baseline's clients: {breaks}.")
        if settings.accept_interface_change != version:
            return Check.failed(
                "serving",
                f"It would break the clients of version {version}: {breaks}. If they are ready "
                f"for that, set gate.accept_interface_change={version}.",
            )
        saw += f" Accepted by gate.accept_interface_change: {breaks}."
    if settings.max_latency_ms is None:
        return Check("serving", "passed", trial.latency_ms, None, saw, is_loosened=bool(breaks))
    fix = "That is above gate.max_latency_ms; lower train.width or data.size."
    check = Check.at_most("serving", trial.latency_ms, settings.max_latency_ms, saw, fix)
    return check.loosened_if(bool(breaks))


def _faults(trial: Trial, promises: Promises) -> Iterator[str]:
    scored = promises.scored
    for name, output in _OUTPUTS.items():
        if list(trial.interface.get(name, {}).get("outputs", ())) != [output]:
            yield f"It has no signature {name} that returns {output}."
            return
        inputs = trial.interface[name]["inputs"]
        integers = ["seed"] * (name != "from_latent") + ["label"] * bool(promises.labels)
        if {k: v for k, v in inputs.items() if k != "latent"} != dict.fromkeys(
            integers, "int64[n]"
        ):
            yield f"Its signature {name} takes {_listed(inputs)}."
        together = trial.images[f"{name}.together"]
        if (together.dtype, together.shape) != (scored.dtype, scored.shape):
            yield f"{name} gives {together.dtype}{[*together.shape]}, not uint8{[*scored.shape]}."
            return
        if not np.array_equal(together, trial.images[f"{name}.alone"]):
            yield f"{name} gives other images one at a time than in a batch."
    images = trial.images["serving_default.together"]
    if not np.array_equal(images, trial.images["png.together"]):
        yield "Its PNGs are not the images of serving_default."
    if np.abs(images.astype(int) - scored).max() > _ROUNDING:
        yield "Its images are not the ones that were scored."


def _breaks(trial: Trial, promises: Promises) -> Iterator[str]:
    served: Interface = trial.served_interface or {}
    for name, before in served.items():
        if name not in trial.interface:
            yield f"the signature {name} is gone"
            continue
        for side, verb in (("inputs", "takes"), ("outputs", "gives")):
            if (now := trial.interface[name][side]) != before[side]:
                yield f"{name} {verb} {_listed(now)} and no longer {_listed(before[side])}"
    if served and promises.labels:
        for number, name in enumerate(promises.served_labels):
            if promises.labels[number : number + 1] != [name]:
                yield f"label {number} no longer means {name}"
                return


def _listed(tensors: dict[str, str]) -> str:
    return " and ".join(f"{name} {kind}" for name, kind in tensors.items())


def run_trial(candidate: str, served: str | None, labels: Sequence[int]) -> Trial:
    """Tries the candidate in a fresh process, with seeds 0, 1, 2 and so on, one for each label."""
    with contextlib.ExitStack() as stack:
        # The trainer's process may still hold the accelerator.
        stack.enter_context(tpu_host.hidden_from_children())
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        task = {
            "candidate": stack.enter_context(storage.local_folder(candidate)),
            "served": served and stack.enter_context(storage.local_folder(served)),
            "labels": [int(label) for label in labels],
        }
        storage.write_json(f"{folder}/task.json", task)
        command = [sys.executable, "-I", str(Path(__file__).with_name("client.py")), folder]
        try:
            done = subprocess.run(
                command, env=environment, stdout=subprocess.PIPE, text=True, timeout=_MOST_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise TrialFailed(f"no answer in {_MOST_SECONDS} s") from None
        if done.returncode:
            raise TrialFailed(done.stdout.strip() or f"the process ended with {done.returncode}")
        with np.load(f"{folder}/images.npz") as images:
            return Trial(**storage.read_json(f"{folder}/seen.json"), images=dict(images))
