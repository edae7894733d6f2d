"""Writes a data set's images as PNG files, to show exactly what training sees."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from components.ingest.index import Row
from components.ingest.sources.base import has_image_suffix
from components.ingest.sources.tables import stem
from components.io import image_records, signed_png, storage
from components.transform.dataset import Dataset
from trainer.common import progress

_LONGEST_NAME = 240  # bytes; file systems stop at 255, and suffixes are still to come


def _inside(name: str) -> str:
    """An archive or a manifest may name any path; none may lead out of the export folder."""
    pieces = [
        "_" if piece == ".." else piece for piece in name.split("/") if piece not in ("", ".")
    ]
    return "/".join(piece.encode()[:_LONGEST_NAME].decode(errors="ignore") for piece in pieces)


def _as_png(name: str) -> str:
    if name.lower().endswith(".png"):
        return name
    return f"{stem(name) if has_image_suffix(name) else name}.png"


def file_names(rows: Sequence[Row]) -> dict[Row, str]:
    """Returns a distinct PNG file name for each row.

    `a.png` stays so, and `a.jpg` becomes `a.png` unless another image has a claim to that.
    """
    # Without case, as the folder may be on a file system that ignores it.
    claims = Counter(_as_png(_inside(row.name)).lower() for row in rows)
    names, taken = {}, set()
    for row in sorted(rows, key=lambda row: (not row.name.lower().endswith(".png"), row.name)):
        own = _inside(row.name)
        name = _as_png(own)
        if name != own and claims[name.lower()] > 1:
            name = f"{own}.png"
        if name.lower() in taken:  # an archive can hold one name twice
            name = f"{stem(name)}-{row.content_hash[:8]}.png"
        taken.add(name.lower())
        names[row] = name
    return names


def export(dataset: Dataset, folder: str) -> None:
    """Writes each used image to `folder` as a signed PNG."""
    shards: dict[str, list[Row]] = defaultdict(list)
    for row in dataset.used():
        shards[row.chunk].append(row)
    names = file_names(dataset.used())
    for done, (shard, rows) in enumerate(shards.items(), 1):
        records = list(image_records.read(storage.join(dataset.folder, shard)))
        for row in rows:
            png = signed_png.encode(records[row.position].pixels)
            storage.write(storage.join(folder, names[row]), png)
        progress.advance("Exporting", done, len(shards))
    progress.finish("Export", f"{len(names):,} images in {folder}")
