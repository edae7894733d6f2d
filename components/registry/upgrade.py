"""Takes out of a serving folder what releases before 0.4.0 left there about single images.

Their messages did not mark names, so each warning on the data goes whole. A kill loses nothing,
since every step can be done again, and the folder's format is raised last.
"""

import contextlib
import re
from typing import Any

from components.io import deletion, model_folder, privacy, seen_list, storage
from components.io.model_folder import MANIFEST
from components.registry import history, staged
from components.registry.folder import ServingFolder
from trainer.common.hashes import digest
from trainer.common.names import WITHHELD
from trainer.common.progress import escape_controls

FORMAT = 2  # of the folder as a whole; the first had no such file
_FILE_NAME = ".manifests/format.json"
_GONE = "A warning on the data is withheld here, as it may name files. The run's report has it."
_ON_THE_PAGE = {
    r"<p><b>Warning\.</b>.*?</p>": "",
    r"(Files skipped: [\d,]+).*?</p>": r"\1.</p>",
    r"(?m:^(  exclude:)\n.*?(?=^ {0,2}\w))": rf"\1 {WITHHELD}\n",
}


def is_due(serving: ServingFolder) -> bool:
    """Returns whether the folder holds runs or versions in an older format."""
    return not _is_current(serving) and bool(history.run_ids(serving) or any(serving.ours()))


def _is_current(serving: ServingFolder) -> bool:
    with contextlib.suppress(
        FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError
    ):
        return bool(storage.read_versioned(storage.join(serving.path, _FILE_NAME), FORMAT))
    return False


def to_current_format(serving: ServingFolder) -> None:
    """Upgrades an older serving folder in place. The caller holds the folder's lock."""
    if _is_current(serving):
        return
    for version in list(serving.pushed()):
        if version.manifest:
            manifest = _upgrade_model(serving, version.path, version.manifest)
            storage.write_json(serving.spare_path(version.number), manifest)
    for one in staged.ours(serving):
        _upgrade_model(serving, one.path, one.manifest)
    for record in history.since(serving, ""):
        if _is_unmarked(record.code_version):
            of_data = set(map(escape_controls, record.data.warnings))
            data = record.data.model_copy(update={"warnings": [_GONE] * bool(of_data)})
            warnings = dict.fromkeys(_GONE if one in of_data else one for one in record.warnings)
            changes = {"data": data} | ({"warnings": list(warnings)} if warnings else {})
            history.save(serving, record.model_copy(update=changes))
    storage.write_json(storage.join(serving.path, _FILE_NAME), {"format": FORMAT})


def _is_unmarked(code_version: object) -> bool:
    return bool(re.match(r"0\.[0-3]\.", str(code_version)))


def _upgrade_model(serving: ServingFolder, model: str, manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns its new manifest."""
    files, upgraded = dict(manifest["files"]), privacy.without_names(manifest)
    if files.pop(seen_list.IN_RELEASED_MODEL, None):
        with contextlib.suppress(seen_list.Damaged):  # of no use where it is, either
            seen_list.hand_on(model, serving.path, manifest["identity"])
        old = storage.join(model, seen_list.IN_RELEASED_MODEL)
        deletion.remove(deletion.by_name(old, re.escape(seen_list.FILE_NAME)))
        upgraded |= {"files": files, "content": digest(manifest["files"])}
    if _is_unmarked(manifest.get("code_version")):
        upgraded |= {"warnings": [_GONE]} if manifest.get("warnings") else {}
        if storage.is_file(report := storage.join(model, privacy.PAGE)):
            page = storage.read(report).decode(errors="replace")
            for pattern, instead in _ON_THE_PAGE.items():
                page = re.sub(pattern, instead, page, flags=re.S)
            storage.write(report, page.encode())
            privacy.copy_report(report, report)
    if upgraded != manifest:
        model_folder.write(model, MANIFEST, upgraded)
    return dict(upgraded)
