"""`wgan init`: a first config, from a look at some of the images."""

import json
import os
import re

import click

from components.ingest import index
from components.ingest.glance import glance
from components.ingest.index import Row
from components.ingest.sources.find import find
from components.io import storage
from components.settings import MIN_HELD_OUT
from components.transform.fit import choose_shape, usual_proportions
from pipeline import preflight
from pipeline.config import Config, reading
from pipeline.frontend.session import Session
from trainer.common import progress
from trainer.common.errors import InputError

_LOOKED_AT, _NAMED = 200, 10
_COMFORTABLE_HELD_OUT = 150


@click.command()
@click.argument("data_path", metavar="DATA")
@click.option(
    "--out", default="wgan.yaml", show_default=True, metavar="FILE", help="Where to write it."
)
def command(data_path: str, out: str) -> None:
    """Write a short, commented config that suits the images."""
    with Session() as session:
        write_config(data_path, out)
    session.out.print(f"Wrote {out}. Next: wgan run {out}", soft_wrap=True)


def write_config(data_path: str, out: str) -> None:
    """Writes a commented config that suits the images, and refuses to overwrite a file."""
    if not reading.is_config_file(out):
        raise InputError(f"--out {out}: a config's name must end in .yaml.")
    if os.path.exists(out):
        raise InputError(f"{out} already exists. Remove it, or name another file with --out.")
    preflight.require_writable(os.path.dirname(out), "--out")
    config = reading.load(data_path)
    path = config.data.path
    if not storage.is_remote(path) and not os.path.isabs(data_path):
        path = os.path.relpath(path, os.path.dirname(os.path.abspath(out)))
    storage.write(out, _text(config, path, *_look(config)).encode())


def _look(config: Config) -> tuple[list[Row], int | None]:
    source = find(config.data.path)
    rows = glance(source, config.data, _LOOKED_AT)
    if all(row.problem for row in rows):
        raise InputError(
            f"{config.data.path} holds no readable image: {index.commonest_problems(rows)}."
        )
    return [row for row in rows if not row.problem], source.count


def _name(path: str) -> str:
    stem = re.split(r"[*?]", path)[0].rstrip("/").rsplit("/", 1)[-1].split(".")[0]
    return re.sub(r"[^a-z0-9]+", "-", stem.lower())[:63].strip("-") or "generator"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _classes(rows: list[Row]) -> str:
    names = sorted({row.label for row in rows if row.label})
    listed = ", ".join(names[:_NAMED]) + " and more" * (len(names) > _NAMED)
    return listed if len(names) > 1 else ""


def _text(config: Config, path: str, rows: list[Row], count: int | None) -> str:
    height, width, channels = choose_shape(rows, config.data)
    keeps_size = all((row.height, row.width) == (height, width) for row in rows)
    holdout = config.data.held_out_share
    if count and count * holdout < _COMFORTABLE_HELD_OUT:  # small sets lend the gate a larger share
        holdout = max(holdout, min(0.3, round(_COMFORTABLE_HELD_OUT / count, 2)))
    warning = ""
    if count and count * holdout < MIN_HELD_OUT:
        warning = f"  # {count:,} files are too few to run; 1,000 images are enough.\n"
    if not keeps_size:
        height, width = usual_proportions(rows) or (height, width)
    size = "auto" if keeps_size else width if width == height else f"{width}x{height}"
    lines = [
        (f"name: {_quoted(_name(config.data.path))}", "the served model's name"),
        ("data:", ""),
        (f"{warning}  path: {_quoted(path)}", ""),
        (f"  size: {size}", f"{width}×{height} px; 16 to 256, and larger trains far more slowly"),
        (f"  color: {'gray' if channels == 1 else 'rgb'}", "auto, rgb or gray"),
        (f"  fit: {config.data.fit}", "crop, pad, stretch or tiles"),
        (f"  holdout: {holdout:g}", "the share that only the gate sees"),
        ("train:", ""),
        (f"  minutes: {config.train.minutes:g}", "or steps: N, which is reproducible"),
        (f"  device: {config.train.device}", "auto, cpu, gpu or tpu"),
    ]
    if classes := _classes(rows):
        lines.append(("  conditional: true", "the model takes a class"))
        progress.tell(f"Found classes: {classes}. The model will take one (train.conditional).")
    lines += [
        ("gate:", ""),
        (f"  extractor: {config.gate.extractor}", "inception, dinov2, or resnet18 for speed"),
    ]
    return "".join(f"{line:<24} # {note}\n" if note else f"{line}\n" for line, note in lines)
