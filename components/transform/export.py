"""Writes a data set's images as PNG files, to show exactly what training sees."""

from collections import defaultdict

from components.ingest.index import Row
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


def export(dataset: Dataset, folder: str) -> None:
    shards: dict[str, list[Row]] = defaultdict(list)
    for row in dataset.used():
        shards[row.chunk].append(row)
    taken: set[str] = set()
    for done, (shard, rows) in enumerate(shards.items(), 1):
        records = list(image_records.read(storage.join(dataset.folder, shard)))
        for row in rows:
            name = _inside(row.name)
            if name in taken:  # an archive can hold one name twice
                name += f"-{row.content_hash[:8]}"
            taken.add(name)
            png = signed_png.encode(records[row.position].pixels)
            storage.write(storage.join(folder, f"{name}.png"), png)
        progress.advance("Exporting", done, len(shards))
    progress.finish("Export", f"{len(taken):,} images in {folder}")
