"""`wgan sample`: a model's images as a folder, a grid or an array."""

import contextlib
from typing import Any

import numpy as np

from components.io import model_folder, signed_png, storage
from components.registry.folder import ServingFolder
from pipeline.commands import model_choice
from pipeline.commands.job import Job
from pipeline.commands.sample import folder
from pipeline.commands.sample.plan import Plan, Request
from pipeline.results import Samples
from pipeline.workdir import overlap
from trainer.common import pictures
from trainer.common.description import Labels
from trainer.common.errors import InputError


def sample(
    job: Job, serving: ServingFolder, request: Request, choice: model_choice.ModelChoice
) -> Samples:
    model = model_choice.find(serving, choice)
    if request.frames:
        model.require_latents("--interpolate")
    labels = Labels.of(model.description)
    is_scored = _is_scored(model, labels, request)
    plan = Plan.of(request, labels, model.version)
    request.require_room(plan.count, model.description.get("image_shape", [1, 1]))
    if request.out:
        data = model_choice.known_data(job.workdir, serving, model, choice)
        overlap.check_output(request.out, "--out", job.workdir, serving.path, data, plan.classes)
    result: dict[str, Any] = {"model": model.path, "images": plan.count, "out": request.out}
    warnings = list(model.warnings)
    with contextlib.ExitStack() as stack:
        if request.folder:
            stack.enter_context(folder.turn(request.folder))
            target = folder.SampleFolder(request.folder, plan)  # now, so that it refuses early
            result["manifest"] = storage.join(request.folder, folder.MANIFEST)
        stack.enter_context(job.temporary_log())

        from pipeline.commands.sample import choose, draw

        local = stack.enter_context(storage.local_folder(model.path))
        if is_scored:
            plan = choose.scored(local, plan)
        images = draw.images(local, plan)
        if request.folder:
            target = folder.SampleFolder(request.folder, plan) if is_scored else target
            warnings += target.warnings() + _renamed(plan)
            identity = model_folder.identity(local)
            target.fill(signed_png.encode(image, identity) for image in images)
        elif request.out:
            is_even = request.per_class.keys() == {None}
            columns = plan.count // request.per_class[None] if is_even else request.frames
            storage.write(request.out, pictures.png(pictures.grid(np.stack([*images]), columns)))
        else:
            numbers = [
                plan.label_of(s) for s in plan.seeds.tolist() for _ in range(request.frames or 1)
            ]
            result["labels"] = [labels.names[n] for n in numbers if n is not None] or None
            result["pixels"] = np.stack([*images])
    return Samples(**result, warnings=warnings) if warnings else Samples(**result)


def _is_scored(model: model_choice.ChosenModel, labels: Labels, request: Request) -> bool:
    has_scorer = model.has_sound(model_folder.SCORER)
    if request.best and not has_scorer:
        fix = "Train it again" if labels.names else "Train with train.conditional=true"
        raise InputError(
            f"--best needs the scorer that is stored with a conditional model, and {model.path} "
            f"has none. {fix}."
        )
    return has_scorer and bool(request.best or request.folder) and not request.frames


def _renamed(plan: Plan) -> list[str]:
    pairs = ((plan.labels.names[number], plan.classes[number]) for number in plan.labels.offered)
    changed = [(label, name) for label, name in pairs if label != name]
    if not changed:
        return []
    label, name = changed[0]
    return [
        f"{len(changed):,} of the labels would not be safe as a folder's name or in a spreadsheet, "
        f"and are written otherwise, such as {name[:80]} for {label[:80]!r}."
    ]
