"""The evaluator outside the graph, for `wgan score` and `wgan gate`."""

import contextlib
import functools
import math
from typing import Any

from components.evaluator import foreign_models, reference, scoring
from components.evaluator.case import Case
from components.evaluator.extractors import catalog
from components.evaluator.features import Workers
from components.evaluator.gate import judge
from components.evaluator.reference import Collection, Reference
from components.generator import Generator, NotFinite
from components.ingest import index
from components.ingest.index import Row
from components.io import model_files, storage
from components.results import DataSummary
from components.served_model.snapshot import Served
from components.settings import DataSettings, GateSettings
from components.transform import fit, groups, seen
from components.transform.seen import Seen
from components.transform.split import require_enough_rows
from components.verdict import Verdict
from pipeline.commands.desk import Desk, generators
from pipeline.config import Config
from pipeline.workdir.layout import Scratch, Workdir
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.names import private
from trainer.common.pictures import ImageShape

_LARGEST_SIDE = 256


def _workers(config: Config, scratch: Scratch) -> Workers:
    return Workers(config.beam, storage.join(scratch.folder, "evaluation"), scratch.cache)


def score(config: Config, fake: str, scratch: Scratch) -> dict[str, Any]:
    desk, choice = Desk(config, scratch), catalog.settle(config.gate)
    side = catalog.KINDS[choice.name].side
    rows = {"real": desk.decode("real", config.data.path, side)}
    rows["fake"] = desk.decode("fake", fake, side, like="real")
    desk.warn_of_sheets("fake", fake, "real")
    sets = [(desk.folder(name), some) for name, some in rows.items()]
    if shape := _common_shape(rows["real"], rows["fake"], config.data, side):
        fitted = (desk.fitted(name, shape, whole=True, keep_repeats=True) for name in rows)
        sets = [(images.dataset.folder, images.rows) for images in fitted]
    (real_folder, real), (fake_folder, own) = sets
    own = groups.assigned(desk.relabelled("fake", own, real))
    both = (real_folder, groups.assigned(real)), (fake_folder, own)
    figures = scoring.of_collections(*both, choice, _workers(config, scratch))
    known = {row.content_hash for row in real}
    if shared := [row.name for row in own if row.content_hash in known]:
        progress.warn(
            f"{len(shared):,} of the {len(own):,} generated images are among the real ones too, "
            f"such as {private(min(shared))}, which flatters every figure. Leave them out with "
            "data.exclude."
        )
    return figures | {"shared_images": len(shared)}


def _common_shape(
    real: list[Row], fake: list[Row], data: DataSettings, side: int
) -> ImageShape | None:
    """None if they have one size already. An extractor tells sharp images from enlarged ones."""
    sizes = [[(row.height, row.width) for row in rows] for rows in (real, fake)]
    if len({*sizes[0], *sizes[1], *filter(None, [data.sides])}) == 1:
        return None
    usual = [sorted(some, key=math.prod)[len(some) // 2] for some in sizes]
    smaller = min(usual, key=math.prod)
    height, width = data.sides or _scaled(smaller, side / min(smaller))
    theirs, own = (
        f"{'' if len(set(some)) == 1 else 'typically '}{w}×{h}"
        for some, (h, w) in zip(sizes, usual, strict=True)
    )
    progress.warn(
        f"The real images are {theirs} px and the generated ones {own}, so both are scored at "
        f"{width}×{height}. To choose another size, set data.size."
    )
    return height, width, fit.choose_shape(real + fake, data)[2]


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    """Never larger."""
    height, width = (max(1, round(side * min(1, scale))) for side in size)
    return height, width


def gate(
    config: Config,
    candidate: str,
    holdout: str | None,
    baseline: str | None,
    scratch: Scratch,
    workdir: Workdir,
) -> tuple[Verdict, Case]:
    desk = Desk(config, scratch)
    if catalog.uses_extractor(config.gate):
        catalog.settle(config.gate)  # now, so that a failure costs nothing
    model = desk.local_model("candidate", candidate) if model_files.is_runnable(candidate) else None
    size = (
        _candidate_size(desk, candidate, model, config.gate) if config.data.size == "auto" else None
    )
    side = max(size) if size else config.data.working_side

    # Real images take the candidate's size but keep their colours, or grey samples would pass.
    height, width, channels = fit.choose_shape(
        desk.decode("data", config.data.path, side), config.data
    )
    if not model:
        if config.data.size != "auto" or desk.ground("candidate") != desk.ground("data"):
            desk.decode("candidate", candidate, side, like="data")
        desk.warn_of_sheets("candidate", candidate, "data")
    shape = (*(size or (height, width)), channels)
    data = desk.fit("data", shape, whole=bool(holdout))
    earlier: Served | Collection | None = None
    if baseline and model_files.is_runnable(baseline):
        earlier = Served(desk.local_model("baseline", baseline))
    elif baseline:
        try:
            desk.decode("baseline", baseline, side, like="data")
            earlier = desk.fit_like("baseline", data)
        except InputError:  # neither a model nor images: the baseline check blocks, and says so
            earlier = Served(baseline)
    rival = earlier.folder if isinstance(earlier, Served) else None
    source = model or desk.fit_like("candidate", data)
    # Our own samples name their model, and are then judged on the images that it is.
    named = (
        []
        if model
        else generators(candidate, index.load(desk.folder("candidate")), config, workdir)
    )
    own = functools.reduce(Seen.after, named) if named else None
    if holdout:
        desk.decode("holdout", holdout, side, like="data")
        real = desk.apart(data, desk.fit_like("holdout", data))
        recorded, other = (seen.recorded(one) if one else None for one in (model, rival))
        real = reference.without(real, own or recorded, other)
    else:
        own = own or reference.learned_by(model, data.dataset, "candidate")
        other = reference.learned_by(rival, data.dataset, "model to compare with")
        real = reference.from_split(data.dataset, own, other, not own or own.is_assumed)
    require_enough_rows(config.data, real.training.rows, real.held_out.rows)
    case = Case(source, real, config.gate, _workers(config, scratch), earlier)
    return judge(case), case


def summary(real: Reference) -> DataSummary:
    counts = {"train": len(real.training.rows), "held_out": len(real.held_out.rows)}
    return DataSummary(**real.training.dataset.summary() | counts | {"used": sum(counts.values())})


def _candidate_size(
    desk: Desk, candidate: str, model: str | None, gate: GateSettings
) -> tuple[int, int] | None:
    sizes = set()
    if model:
        with contextlib.suppress(NotFinite):  # the verdict will say so
            sizes = {Generator(model, foreign_models.stated(model, gate)).shape[:2]}
    else:
        sizes = {
            (row.height, row.width) for row in desk.decode("candidate", candidate, _LARGEST_SIDE)
        }
    if len(sizes) != 1:
        return None
    (size,) = sizes
    return _scaled(size, _LARGEST_SIDE / max(size))
