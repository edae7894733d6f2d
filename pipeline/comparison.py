"""Reads the collections that `score`, `gate` and `utility` compare, and makes them comparable."""

import re
from collections.abc import Iterable, Sequence

from components.evaluator import contact_sheets, image_sets, reference
from components.evaluator.features import Workers
from components.evaluator.reference import Collection, Reference
from components.ingest import index
from components.ingest.index import Row
from components.ingest.ingest import ingest
from components.ingest.label_matching import relabelled
from components.io import model_files, seen_list, signed_png, storage
from components.registry.folder import ServingFolder
from components.settings import MIN_HELD_OUT
from components.transform.near_duplicates.grouping import grouped
from components.transform.seen import Seen
from components.transform.transform import transform
from pipeline.config import Config
from pipeline.config.reading import anchored
from pipeline.workdir.layout import Scratch, Workdir
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.hashes import DIGEST
from trainer.common.pictures import ImageShape

LARGEST_SIDE = 256  # px, at which samples are read
_ASKED = 200  # samples, for the models that they name
_LOOKED_AT = 32  # images, for contact sheets


class Comparison:
    """Reads each named collection into its own scratch folder."""

    def __init__(self, config: Config, scratch: Scratch) -> None:
        self._config, self._scratch = config, scratch

    def folder(self, name: str) -> str:
        return storage.join(self._scratch.folder, name)

    def workers(self) -> Workers:
        return Workers(self._config.beam, self.folder("evaluation"), self._scratch.cache)

    def decode(self, name: str, path: str, side: int, like: str | None = None) -> list[Row]:
        """Decodes the images at `path` as the collection `name`, and returns the usable rows.

        Transparent pixels get the background of the collection that `like` names.
        """
        data = self._config.data.model_copy(update={"path": anchored(path)})
        on = like and self.ground(like)
        rows = ingest(data, side, self._config.beam, self.folder(name), on=on)
        return [row for row in rows if not row.problem]

    def ground(self, name: str) -> str:
        """Returns the background on which that collection's transparent images were laid."""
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

    def relabelled(self, name: str, rows: list[Row], like: Iterable[Row]) -> list[Row]:
        """Returns that collection's rows, relabelled with the real images' classes in `like`."""
        classes = {row.label for row in like if row.label}
        if self._config.data.labels == "none":
            return [row._replace(label="") for row in rows]
        path, is_real = index.load_notes(self.folder(name)).path, name == "holdout"
        whose = (
            "the held-out images'"
            if is_real
            else "the baseline's"
            if name == "baseline"
            else "the samples'"
        )
        return relabelled(rows, path, classes, whose, may_be_new=is_real)

    def fit_like(self, name: str, real: Collection) -> Collection:
        """Fits a collection to the shape and the classes of the real images.

        Samples keep their duplicates, which are evidence for the gate.
        """
        images = self.fit(name, real.dataset.shape, whole=True, keep_repeats=name != "holdout")
        return Collection(images.dataset, self.relabelled(name, images.rows, real.rows))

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
        """Returns the gate's reference, made of training data and separate held-out images.

        Near-duplicates are looked for across the two.
        """
        decoded = {folder: index.load(folder) for folder in map(self.folder, ("data", "holdout"))}
        both = grouped(decoded, self._config.beam, self.folder("both"))
        return reference.apart(data, holdout, {row.content_hash: row.picture for row in both})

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


def generators(path: str, rows: Sequence[Row], config: Config, workdir: Workdir) -> list[Seen]:
    """Returns what each model that made these samples trained on, or [] if any is unknown."""
    names = sorted(row.name for row in rows)
    named = {signed_png.model_of(storage.join(path, n)) for n in names[:: -(-len(names) // _ASKED)]}
    models = storage.children(workdir / "training") + storage.children(workdir / "serving")
    folders = [workdir.serving(config), *(ServingFolder(workdir / f"serving/{n}") for n in models)]
    found = []
    for identity in sorted(one for one in named if re.fullmatch(DIGEST, one)):
        places = [folder.list_path(identity) for folder in folders]
        places += [workdir / f"training/{n}/{identity}/{seen_list.FILE_NAME}" for n in models]
        if not (place := next(filter(storage.is_file, places), None)):
            return []
        found.append(Seen.load(place))
    return found


def shrunk(size: tuple[int, int], scale: float) -> tuple[int, int]:
    """Returns a height and width times `scale`, but never larger than they were."""
    height, width = (max(1, round(side * min(1, scale))) for side in size)
    return height, width
