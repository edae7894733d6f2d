"""How long each thing in the work folder stays. docs/files.md gives the same table."""

import contextlib
import itertools
import posixpath
import re
import time
from collections.abc import Iterator

from components.ingest import cache
from components.io import damage, deletion, model_folder, privacy, storage
from components.io.deletion import Proof, newest_first
from components.registry import staged
from components.registry.folder import ServingFolder
from components.results import Result
from components.training import folders as training
from pipeline.config import Config
from pipeline.workdir import artifacts
from pipeline.workdir.layout import MARKER, METADATA, RUN_ID, Workdir, is_in_use
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.hashes import DIGEST

# How many of each stay, the newest first.
KEPT = {
    "images": 1,
    "copies of the served model": 1,
    "candidates": 10,
    "verdicts and reports": 100,
    "training runs": training.KEPT,
    "feature caches": 3,
    "decoded sources": 5,
    "logs": 100,
    "searches": 20,
    "studies": 5,
    "set-aside files": 5,
    "scratch": 0,
}
_CAN_BE_MADE_AGAIN = (
    "images",
    "copies of the served model",
    "feature caches",
    "decoded sources",
    "set-aside files",
)
_ARTIFACTS = {
    **dict.fromkeys(artifacts.REUSED, "images"),
    "ServedModel/model": "copies of the served model",
    # Their names before 0.3.0. No run reads these again.
    **dict.fromkeys(
        ("ImageIngest/decoded", "ImageTransform/examples", "ServedModel/served"), "scratch"
    ),
    "Trainer/model": "candidates",
}
_UNWATCHED_SECONDS = 24 * 3600  # where no lock tells whether a writer is alive

Series = tuple[str, list[Proof]]  # a kind, and things of it that replace each other, newest first


class Freed(Result):
    """Describes one thing that `wgan clean` removes."""

    kind: str  # a row of the table of retention
    path: str
    bytes: int


class Cleaned(Result):
    """Lists what `wgan clean` removed, or would remove in a dry run."""

    workdir: str
    dry_run: bool
    bytes: int
    removed: list[Freed]


@contextlib.contextmanager
def upheld(workdir: Workdir, config: Config, *, is_exclusive: bool) -> Iterator[None]:
    """Removes expired files before the enclosed block, and again however it ends.

    It prunes first since the last command may have been killed. Only the holder of the work
    folder's lock touches a model's artifacts and training runs.
    """

    def prune() -> None:
        names = {config.name} if is_exclusive else set()
        try:
            for _, proof in _expired(workdir, {workdir.shared(config)}, names, KEPT):
                deletion.remove(proof)
        except OSError as error:  # the command's own result or error matters more
            progress.warn(f"Old files in {workdir.path} could not be removed: {error}")

    prune()
    try:
        yield
    finally:
        prune()


def clean(workdir: Workdir, config: Config | None = None, dry_run: bool = False) -> Cleaned:
    """Removes expired files, all that a run can make again, and every copy of a real image."""
    if not workdir.is_ours:
        raise InputError(f"{workdir.path} is not a work folder. Name one with --workdir.")
    roots = {workdir.path, workdir.shared(config) if config else workdir.path}
    names = {name for root in roots for name in storage.children(f"{root}/artifacts")}
    with workdir.exclusive():
        kept = KEPT | dict.fromkeys(_CAN_BE_MADE_AGAIN, 0)
        expired = _expired(workdir, roots, names, kept)
        for _, proof in [] if dry_run else expired:
            deletion.remove(proof)
        freed = [
            Freed(kind=kind, path=proof.path, bytes=proof.size)
            for kind, proof in expired
            if proof.files
        ]
        gone = {file.path for _, proof in expired for file in proof.files}
        pages = (page for page in _pages(workdir, roots, names) if page not in gone)
        freed += [_remove_data(page, dry_run) for page in pages if privacy.shows_real_images(page)]
    total = sum(one.bytes for one in freed)
    return Cleaned(workdir=workdir.path, dry_run=dry_run, bytes=total, removed=freed)


def _pages(workdir: Workdir, roots: set[str], names: set[str]) -> Iterator[str]:
    yield from (proof.path for proof in newest_first(workdir / "reports", rf"{RUN_ID}\.html"))
    for root, name in itertools.product(roots, names):
        for folder in artifacts.outputs(f"{root}/artifacts/{name}").get("Report/report", []):
            yield storage.join(folder, privacy.PAGE)
    for name in storage.children(workdir / "serving"):  # as staged before 0.3.0
        yield from (one.report for one in staged.ours(ServingFolder(workdir / f"serving/{name}")))


def _remove_data(page: str, dry_run: bool) -> Freed:
    """A photo that its owner has deleted must not live on in a report."""
    before, folder = storage.read(page), posixpath.dirname(page)
    after = privacy.without_real_images(before)
    if not dry_run:
        was_sound = damage.is_sound(folder, "The next run writes a new report.")
        if storage.is_file(page):  # and was not set aside just now
            storage.write(page, after)
        else:
            deletion.remove(deletion.by_name(page + damage.SET_ASIDE, ".+"))
        if was_sound:
            damage.seal(folder)
    return Freed(kind="real images in reports", path=page, bytes=max(0, len(before) - len(after)))


def _expired(
    workdir: Workdir, roots: set[str], names: set[str], kept: dict[str, int]
) -> list[tuple[str, Proof]]:
    series = [*_of_commands(workdir), *_set_aside(workdir, roots, names)]
    for root in sorted(roots):
        series += _of_shared_folder(root)
        for name in sorted(names):
            series += _of_artifacts(f"{root}/artifacts/{name}")
    series += [("training runs", training.newest_first(workdir / f"training/{n}")) for n in names]
    return [(kind, proof) for kind, proofs in series for proof in proofs[kept[kind] :]]


def _is_old(proof: Proof) -> bool:
    return time.time() - proof.stamp > _UNWATCHED_SECONDS


def _of_commands(workdir: Workdir) -> Iterator[Series]:
    yield "logs", newest_first(workdir / "logs", rf"{RUN_ID}\.log")
    yield "verdicts and reports", newest_first(workdir / "reports", rf"{RUN_ID}\.html")
    yield "verdicts and reports", newest_first(workdir / "reports", rf"{RUN_ID}-shareable\.html")
    yield "searches", newest_first(workdir / "tuning", rf"{DIGEST}\.log")
    yield "studies", newest_first(workdir / "study/results", DIGEST, rf"{DIGEST}\.json")
    for folder in (workdir.path, workdir / "reports", workdir / "study"):
        yield "scratch", list(filter(_is_old, newest_first(folder, deletion.PARTIAL)))


def _of_shared_folder(root: str) -> Iterator[Series]:
    yield "feature caches", newest_first(f"{root}/cache", r"features-\d+-[\w.-]+\.safetensors")
    yield "decoded sources", cache.newest_first(f"{root}/cache")
    yield "scratch", list(filter(_is_old, newest_first(f"{root}/cache", deletion.PARTIAL)))
    left = newest_first(f"{root}/scratch", RUN_ID, rf"(.+/)?({artifacts.FILES}|{training.FILES})")
    if storage.is_remote(root):
        yield "scratch", list(filter(_is_old, left))
    else:
        yield "scratch", [proof for proof in left if not is_in_use(proof.path)]


def _of_artifacts(root: str) -> Iterator[Series]:
    outputs = artifacts.outputs(root)
    if not any(output.startswith("ImageIngest/") for output in outputs):
        return  # the root of someone's own TFX pipeline
    for output, folders in outputs.items():
        kind = "scratch" if "/.system/" in output else _ARTIFACTS.get(output)
        proofs = [artifacts.proof(folder) for folder in folders]
        if kind == "scratch":  # TFX leaves an empty folder here for each step that fails
            working = storage.join(root, output.split("/")[0], ".system/stateful_working_dir")
            proofs += newest_first(working, r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "value")
        elif kind:  # what a killed or blocked run left must not push out what is whole
            is_whole = artifacts.is_sealed if kind == "images" else _holds_a_model
            yield "scratch", [proof for proof in proofs if not is_whole(proof.path)]
            proofs = [proof for proof in proofs if is_whole(proof.path)]
        elif output == "GanEvaluator/evaluation":
            yield "scratch", list(filter(None, map(artifacts.scratch, folders)))
        yield kind or "verdicts and reports", proofs


def _holds_a_model(folder: str) -> bool:
    return model_folder.is_whole(model_folder.in_artifact(folder))


def _set_aside(workdir: Workdir, roots: set[str], names: set[str]) -> Iterator[Series]:
    ours = "|".join(
        (
            rf"{re.escape(MARKER)}|{re.escape(METADATA)}",
            rf"tuning/{DIGEST}\.log|study/results/({DIGEST}/)?{DIGEST}\.json",
            r"cache/features-[\w.-]+",
            rf"artifacts/[^/]+/\w+/\w+/\d+/({artifacts.FILES})",
            rf"training/[^/]+/{DIGEST}/checkpoint(\.previous)?\.safetensors",
        )
    )
    inner = [
        "tuning",
        "study",
        "cache",
        *(f"{f}/{n}" for f in ("artifacts", "training") for n in names),
    ]
    proofs = []
    for root in {workdir.path, *roots}:
        paths = [storage.join(root, name) for name in storage.children(root)]
        folders = filter(storage.children, (storage.join(root, name) for name in inner))
        paths += [file.path for folder in folders for file in storage.files_under(folder)]
        proofs += [
            deletion.by_name(path, rf".+\{damage.SET_ASIDE}")
            for path in paths
            if path.endswith(damage.SET_ASIDE)
            and re.fullmatch(ours, storage.relative(path, root).removesuffix(damage.SET_ASIDE))
        ]
    yield "set-aside files", sorted(filter(None, proofs), key=lambda proof: -proof.stamp)
