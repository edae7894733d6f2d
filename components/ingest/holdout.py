"""The data, together with the user's own test images where `data.holdout` names some."""

from components.ingest.sources.base import Source
from components.ingest.sources.find import find
from components.settings import DataSettings
from trainer.common.errors import InputError

TEST_FOLDER = "holdout"  # inside the folder of decoded images
_BETWEEN = " holdout "


def sources(settings: DataSettings) -> list[Source]:
    found = [find(settings.path, settings.exclude, group=settings.group)]
    if settings.test_path:
        try:
            found.append(find(settings.test_path, settings.exclude, group=settings.group))
        except InputError as error:
            raise InputError(f"data.holdout: {error}") from error
    return found


def fingerprint(found: list[Source]) -> str:
    return _BETWEEN.join(source.fingerprint for source in found)


def keys(key: str) -> tuple[str, str]:
    """The parts of a cache key that hold each source's fingerprint."""
    own, _, other = key.partition(_BETWEEN)
    return own, other
