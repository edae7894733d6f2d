"""Candidates with their blessings, for tests of pushing and serving."""

from pathlib import Path

from components.io import model_folder, storage
from components.pusher.push import Candidate
from components.verdict import BLESSED, INFRA_BLESSED, Check, Verdict
from trainer.common.hashes import digest

PASSED = Check.at_most("quality", 1, 2, "", "")
SERVES = Check.at_most("serving", 1, 2, "", "")


def blessed(model, baseline=None, check=PASSED, serving_check=SERVES):
    hashed = digest(model_folder.file_hashes(str(model)))
    folders = []
    for marker, one in ((BLESSED, check), (INFRA_BLESSED, serving_check)):
        folders.append(f"{model}-{marker}")
        Verdict([one], model_digest=hashed, baseline_version=baseline).save(folders[-1])
        Path(folders[-1], marker).touch()
    return Candidate(str(model), *folders, {"run_id": Path(model).name})


def make_believe(model, baseline=None, **checks):
    """A model folder whose files hold only its name."""
    for file in ("saved_model.pb", "variables/variables.index"):
        storage.write(str(model / file), model.name.encode())
    model_folder.write(str(model), model_folder.TRAINING, {"run_key": model.name})
    return blessed(model, baseline, **checks)


def half_pushed(serving, number):
    """What a push to an object store leaves when it is killed before the graph arrives."""
    folder, files = serving.version_path(number), ("saved_model.pb", "variables/variables.index")
    manifest = {"version": number, "files": dict.fromkeys(files, "0" * 64)}
    model_folder.write(folder, model_folder.MANIFEST, manifest)
    storage.write(f"{folder}/{files[1]}", b"half")
