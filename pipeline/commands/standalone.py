"""The evaluator outside the graph, for `wgan score` and `wgan gate`."""

import contextlib
import math
from typing import Any

from components.evaluator import contact_sheets, foreign_models, image_sets, scoring, unseen
from components.evaluator.extractors import catalog
from components.evaluator.gate import Case, judge
from components.evaluator.scoring import Collection, EvalContext, Reference
from components.generator import Generator, NotFinite
from components.ingest import index
from components.ingest.index import Row
from components.ingest.ingest import ingest
from components.io import model_files, storage
from components.results import DataSummary
from components.served_model.snapshot import Served
from components.settings import MIN_HELD_OUT, DataSettings, GateSettings
from components.transform import fit, seen
from components.transform.near_copies.grouping import grouped
from components.transform.split import require_enough
from components.transform.transform import transform
from components.verdict import Verdict
from pipeline.config import Config
from pipeline.workdir.layout import Scratch
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape

_LARGEST_SIDE = 256
_LOOKED_AT = 32  # images, for contact sheets


class _Desk:
    """Reads each named collection into its own scratch folder."""

    def __init__(self, config: Config, scratch: Scratch) -> None:
        self._config, self._scratch = config, scratch
        choice = catalog.settle(config.gate)
        self.context = EvalContext(choice, config.beam, self.folder("evaluation"), scratch.cache)

    def folder(self, name: str) -> str:
        return storage.join(self._scratch.folder, name)

    def decode(self, name: str, path: str, side: int, like: str | None = None) -> list[Row]:
        """Transparency is laid on the ground of the collection that it is to be `like`."""
        data = self._config.data.model_copy(update={"path": path})
        on = like and self.ground(like)
        rows = ingest(data, side, self._config.beam, self.folder(name), on=on)
        return [row for row in rows if not row.problem]

    def ground(self, name: str) -> str:
        return index.load_notes(self.folder(name)).ground

    def fitted(self, name: str, shape: ImageShape, **how: bool) -> Collection:
        data, beam = self._config.data, self._config.beam
        dataset = transform(
            self.folder(name), data, beam, self.folder(f"{name}-fitted"), shape=shape, **how
        )
        return Collection(dataset, dataset.used())

    def fit(self, name: str, shape: ImageShape, **how: bool) -> Collection:
        images = self.fitted(name, shape, **how)
        if (count := len(images.rows)) < MIN_HELD_OUT:
            raise InputError(f"The {name} has {count} images, and the gate needs {MIN_HELD_OUT}.")
        return images

    def are_sheets(self, name: str) -> bool:
        rows = [row for row in index.load(self.folder(name)) if not row.problem]
        blocks = image_sets.stored(self.folder(name), rows[:_LOOKED_AT])
        return contact_sheets.look_like([one.pixels for block in blocks for one in block.load()])

    def warn_of_sheets(self, name: str, path: str, real: str) -> None:
        if self.are_sheets(name) and not self.are_sheets(real):
            progress.warn(
                f"The images in {path} look like contact sheets: each is a grid of pictures, and "
                "is taken for one sample. If so, the figures mean nothing. Save each sample as a "
                "file of its own."
            )

    def apart(self, data: Collection, holdout: Collection) -> Reference:
        """Near copies are looked for across the two."""
        decoded = {folder: index.load(folder) for folder in map(self.folder, ("data", "holdout"))}
        both = grouped(decoded, self._config.beam, self.folder("both"))
        return unseen.apart(data, holdout, {row.content_hash: row.group for row in both})

    def local_model(self, name: str, path: str) -> str:
        if not storage.is_remote(path):
            return path
        if model_files.is_onnx(path):
            storage.copy(path, local := self.folder(f"{name}.onnx"))
            if storage.is_file(f"{path}.json"):  # its classes
                storage.copy(f"{path}.json", f"{local}.json")
            return local
        storage.copy_folder(path, self.folder(name))
        return self.folder(name)


def score(config: Config, fake: str, scratch: Scratch) -> dict[str, Any]:
    desk = _Desk(config, scratch)
    side = catalog.KINDS[desk.context.choice.name].side
    rows = {"real": desk.decode("real", config.data.path, side)}
    rows["fake"] = desk.decode("fake", fake, side, like="real")
    desk.warn_of_sheets("fake", fake, "real")
    sets = [(desk.folder(name), some) for name, some in rows.items()]
    if shape := _common_shape(rows["real"], rows["fake"], config.data, side):
        fitted = (desk.fitted(name, shape, whole=True, keep_repeats=True) for name in rows)
        sets = [(images.dataset.folder, images.rows) for images in fitted]
    return scoring.score_collections(sets[0], sets[1], desk.context)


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
    config: Config, candidate: str, holdout: str | None, baseline: str | None, scratch: Scratch
) -> tuple[Verdict, Case]:
    desk = _Desk(config, scratch)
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
            earlier = desk.fit("baseline", shape, whole=True, keep_repeats=True)
        except InputError:  # neither a model nor images: the baseline check blocks, and says so
            earlier = Served(baseline)
    rival = earlier.folder if isinstance(earlier, Served) else None
    rival = None if "baseline" in config.gate.skip else rival
    if holdout:
        desk.decode("holdout", holdout, side, like="data")
        reference = desk.apart(data, desk.fit("holdout", shape, whole=True))
        records = (seen.recorded(one) if one else None for one in (model, rival))
        reference = unseen.without(reference, *records)
    else:
        reference = unseen.reference(data.dataset, model, rival, held_out_was_seen=True)
    require_enough(config.data, len(reference.training.rows), len(reference.held_out.rows))
    source = model or desk.fit("candidate", shape, whole=True, keep_repeats=True)
    case = Case(source, reference, earlier).read(config.gate)
    return judge(case, config.gate, desk.context), case


def summary(real: Reference) -> DataSummary:
    counts = {"train": len(real.training.rows), "held_out": len(real.held_out.rows)}
    return DataSummary(**real.training.dataset.summary() | counts | {"used": sum(counts.values())})


def _candidate_size(
    desk: _Desk, candidate: str, model: str | None, gate: GateSettings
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
