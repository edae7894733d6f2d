"""`manifest.csv`: what each image in a folder of samples is. Its header stands for its format."""

import csv
import io
from collections.abc import Iterable

from components import storage
from pipeline.sampling.plan import Row
from trainer.errors import InputError

FILE_NAME = "manifest.csv"


def read(folder: str) -> list[Row]:
    path = storage.join(folder, FILE_NAME)
    if not storage.is_file(path):
        return []
    try:
        rows = csv.reader(io.StringIO(storage.read(path).decode("utf-8-sig"), newline=""))
        if tuple(next(rows, ())) == Row._fields:
            return [Row(*cells) for cells in rows if cells]
    except (ValueError, TypeError, csv.Error):
        pass
    raise InputError(
        f"{path} is not as `wgan sample` writes it, and would be lost. Move it, or name another "
        "folder in --out."
    )


def write(folder: str, rows: Iterable[Row]) -> None:
    content = io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8", newline="", write_through=True)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Row._fields)
    writer.writerows(rows)
    storage.write(storage.join(folder, FILE_NAME), content.getvalue())
