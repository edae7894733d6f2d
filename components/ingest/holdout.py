"""The data, together with the user's own test images where `data.holdout` names some."""

from components.ingest.sources.base import Source
from components.ingest.sources.find import find
from components.settings import DataSettings
from trainer.common.errors import InputError

TEST_FOLDER = "holdout"  # inside the folder of decoded images
_BETWEEN = " holdout "


def sources(settings: DataSettings) -> list[Source]:
    """Lists the data's source, followed by that of the user's own test images if there is one."""
    found = [find(settings.path, settings.exclude, group=settings.group)]
    if settings.test_path:
        try:
            found.append(find(settings.test_path, settings.exclude, group=settings.group))
        except InputError as error:
            raise InputError(f"data.holdout: {error}") from error
    return found


def fingerprint(found: list[Source]) -> str:
    """Returns the sources' fingerprints joined into one cache key."""
    return _BETWEEN.join(source.fingerprint for source in found)


def keys(key: str) -> tuple[str, str]:
    """Splits a cache key into the data's part and the test images' part."""
    own, _, other = key.partition(_BETWEEN)
    return own, other
