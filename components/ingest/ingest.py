"""Reads a source into decoded images and an index that accounts for every file."""

from components.ingest import background, companions, holdout, index, labels, values
from components.ingest.beam import Rounds
from components.ingest.cache import Catalog
from components.ingest.index import Row
from components.ingest.prepare import Findings
from components.ingest.sources import base, listing
from components.ingest.sources.files import BROKEN_LINK
from components.ingest.sources.find import find
from components.io import storage
from components.settings import BeamSettings, DataSettings
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.names import private

_WHOLE = 2**31  # px; tiles are cut at an image's own resolution


def ingest_data(
    settings: DataSettings, beam: BeamSettings, folder: str, key: str = "", cache_folder: str = ""
) -> None:
    """Decodes the data into `folder`, and the user's own test images too if there are any."""
    side, (own, other) = settings.working_side, holdout.keys(key)
    ingest(settings, side, beam, folder, key=own, cache_folder=cache_folder)
    if path := settings.test_path:
        tests, on = settings.model_copy(update={"path": path}), index.load_notes(folder).ground
        inner = storage.join(folder, holdout.TEST_FOLDER)
        ingest(
            tests,
            side,
            beam,
            inner,
            key=other,
            cache_folder=cache_folder,
            on=on,
            stage="Test images",
        )


def ingest(
    settings: DataSettings,
    side: int,
    beam: BeamSettings,
    folder: str,
    *,
    key: str = "",
    cache_folder: str = "",
    on: str | None = None,
    stage: str = "Ingest",
) -> list[Row]:
    """Decodes one source into `folder`, writes its index, and returns the rows.

    It keeps enough of each image to make one of `side` pixels. `key` is what the result will be
    cached under. If it holds the source's fingerprint, reading anything but those files is a
    failure, because no runner lets a step that succeeds opt out. Images that will be compared with
    others must be laid `on` the background of those.
    """
    side = _WHOLE if settings.is_tiled else side
    source = find(settings.path, settings.exclude, key, settings.group)
    # A cache of whole images would take as much room again as they do.
    catalog = Catalog(cache_folder, settings.path, side) if cache_folder and side < _WHOLE else None
    found, scales, on = Rounds(source, settings, beam, folder, catalog).read(side, on)
    warnings = [*source.warnings, *(warning for _, warning in scales.values() if warning)]
    origin, label_warnings = source.label_origin, list(source.label_warnings)
    column = source.subject_column
    del source, catalog  # a million entries are a third of a gigabyte

    notes = {note: name for one in reversed(found) for note, name in one.notes.items()}
    rows = _take_rows(found, base.MANY_LABELS in notes)
    of_masks = companions.leave_out_masks(rows)  # first, or their folders would be classes
    files = {name: table for one in found for name, table in one.labels.items()}
    rows, decided, of_labels, refusal = labels.decide(rows, files, origin, settings.group, column)
    label_warnings += of_labels
    if listing.is_promise(key):
        _require_as_listed(settings.path, rows)
    _require_readable(rows, settings)
    for note, name in sorted(notes.items()):
        (label_warnings if note == base.MANY_LABELS else warnings).append(
            f"{note} (see {private(name)})."
        )
    images = [row.name for row in rows if not row.problem]
    warnings += of_masks + background.warnings(rows, on) + _idle_patterns(rows, settings)
    warnings += _broken_links(rows)
    index.save(folder, rows)
    index.save_notes(folder, index.Notes(warnings, label_warnings, on, refusal, settings.path))

    lost = sum(row.unreadable for row in rows)
    said = [f"{len(images):,} images read" + f", {lost:,} unreadable" * bool(lost)]
    if masks := sum(row.kind == "mask" for row in rows):
        said.append(f"{masks:,} masks left out")
    said.append(decided)
    if any(row.lost_on is not None for row in rows):
        said.append(f"transparency laid on {on}")
    said += [
        f"{kind} from {values.described(scale)}"
        for kind, (scale, _) in scales.items()
        if (kind, scale) != ("bytes", (0, 255))
    ]
    progress.finish(stage, "; ".join(said))
    for warning in warnings:
        progress.warn(warning)
    return rows


def _take_rows(found: list[Findings], has_no_single_class: bool) -> list[Row]:
    """Takes the rows out of `found`, so that they are held only once."""
    rows: list[Row] = []
    for one in found:
        rows += (row._replace(label="") for row in one.rows) if has_no_single_class else one.rows
        one.rows.clear()
    return rows


def _idle_patterns(rows: list[Row], settings: DataSettings) -> list[str]:
    left_out = [row.name for row in rows if row.kind == "excluded"]
    return [
        f"data.exclude has {private(pattern)}, which matches no file in {settings.path}."
        for pattern in settings.exclude
        if not any(base.is_excluded(name, [pattern]) for name in left_out)
    ]


def _broken_links(rows: list[Row]) -> list[str]:
    """Those to images count as unreadable. Any other may have led to a whole class."""
    links = [row.name for row in rows if row.problem == BROKEN_LINK and not row.unreadable]
    if not links:
        return []
    return [f"{len(links):,} links are broken, such as {private(min(links))}. Check the mounts."]


def _require_as_listed(path: str, rows: list[Row]) -> None:
    for row in rows:
        if row.kind == "unread" and listing.matters(row.name):
            raise listing.DataChanged(path, f"{private(row.name)} was {row.problem}")


def _require_readable(rows: list[Row], settings: DataSettings) -> None:
    unreadable = [row for row in rows if row.unreadable]
    readable = sum(not row.problem for row in rows)
    if not readable:
        found = f": {index.commonest_problems(rows)}" if rows else ""
        raise InputError(f"{settings.path} holds no readable image{found}.")
    images = readable + len(unreadable)
    if len(unreadable) > settings.max_unreadable * images:
        raise InputError(
            f"{len(unreadable):,} of the {images:,} images in {settings.path} cannot be read, more "
            f"than data.max_unreadable ({settings.max_unreadable:g}) allows: "
            f"{index.commonest_problems(unreadable)}. Repair them or raise the setting."
        )
