"""TFX's artifact folders, `ROOT/COMPONENT/OUTPUT/EXECUTION`, and our files in them."""

import re

from components.io import damage, deletion, model_folder, seen_list, storage

# The others never come from TFX's cache.
REUSED = ("ImageIngest/examples", "ImageTransform/transformed_examples")

_EXECUTION = re.compile(r"[1-9]\d{0,14}")
_SHARD = r"(-\d{5}-of-\d{5})?(\.tfrecord)?"
_SCRATCH = r"(\w+/\d{5}\.npz(\.json)?|features-[\w.-]+\.safetensors)"
FILES = "|".join(
    (
        r"(dataset|served|verdict|run|seal)\.json",
        r"(holdout/)?((index|warnings)\.json|parts/\d{5}\.json)|scratch/parts/\d{5}/index\.json",
        r"((holdout/|scratch/)?images|Split-\w+)/\d{5}-\d{5}\.tfrecord",
        r"Split-all/(FeatureStats|SchemaDiff)\.pb",
        rf"Format-Serving/({model_folder.FILES})|{seen_list.FOLDER}/\w+\.npz",
        rf"(metrics|plots|attributions|validations){_SHARD}|eval_config\.json",
        rf"scratch/{_SCRATCH}",
        r"(.+/)?beam-temp-[^/]+-[0-9a-f]{32}/[^/]+",
        r"(INFRA_)?(NOT_)?BLESSED|specimens\.npz|report\.html|samples\.png|executor_output\.pb",
    )
)


def outputs(root: str) -> dict[str, list[str]]:
    """Returns each output's folders, newest first. TFX's working folders count as outputs too."""
    found = {}
    for component in storage.children(root):
        for key in storage.children(storage.join(root, component)):
            output = f"{component}/{key}"
            if key == ".system":
                output += "/executor_execution"
            names = filter(_EXECUTION.fullmatch, storage.children(storage.join(root, output)))
            found[output] = [
                storage.join(root, output, name) for name in sorted(names, key=int, reverse=True)
            ]
    return found


def last_execution(root: str) -> int:
    """Returns the highest execution number among the artifact folders, or 0."""
    folders = (folder for some in outputs(root).values() for folder in some)
    return max((int(folder.rsplit("/", 1)[1]) for folder in folders), default=0)


def proof(folder: str) -> deletion.Proof:
    """Returns the proof that an artifact folder is ours, which `deletion.remove` needs."""
    return deletion.by_name(folder, _EXECUTION.pattern, rf"(rejudged-\d/\w+/)?({FILES})")


def scratch(folder: str) -> deletion.Proof:
    """Returns the deletion proof for the features and thumbnails that a killed gate left.

    They are far larger than a verdict.
    """
    return deletion.by_name(storage.join(folder, "scratch"), "scratch", _SCRATCH)


def is_sealed(folder: str) -> bool:
    return storage.is_file(storage.join(folder, damage.SEAL))


def reusable(root: str) -> set[str]:
    """Returns the sound folders that TFX's cache may hand to a run, and removes damaged ones."""
    found, sound = outputs(root), set()
    for folder in (folder for output in REUSED for folder in found.get(output, [])):
        if damage.is_sound(folder, "The images are read again."):
            sound.add(folder)
        else:
            deletion.remove(proof(folder))
    return sound
