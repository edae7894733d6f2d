"""A label as a folder's name, which is also its cell in the manifest."""

import re
import unicodedata
from collections.abc import Sequence

from components.ingest.sources.base import is_litter

_NO_LABEL = "(none)"  # of the images that had no class
_LONGEST = 200  # bytes; file systems stop at 255
# What some file system refuses, `;` at which some spreadsheets split, and the escape itself.
_NEVER = set('/\\:*?"<>|;%')
_NOT_FIRST = set("=+-@.")  # a formula, an option or a hidden folder
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|manifest\.csv", re.I)


def of(labels: Sequence[str]) -> list[str]:
    """Distinct also where case does not count. A name never depends on the labels after it."""
    names, taken = [], set()
    for number, label in enumerate(labels):
        name = _escaped(label)
        if len(name.encode()) > _LONGEST:
            name = f"{name.encode()[:_LONGEST].decode(errors='ignore')}~{number}"
        while name.casefold() in taken:
            name += f"~{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _escaped(label: str) -> str:
    """As in a URL, so that `urllib.parse.unquote` gives the label back."""
    label = unicodedata.normalize("NFC", label)
    if not label or re.fullmatch(r"[+-][0-9]+", label):
        return label or _NO_LABEL
    is_reserved = bool(_RESERVED.fullmatch(label)) or is_litter(label)

    def is_unsafe(place: int, character: str) -> bool:
        plain = unicodedata.normalize("NFKC", character)[0]  # a full-width = starts a formula too
        if place == 0 and (is_reserved or plain in _NOT_FIRST | {" "}):
            return True
        if place == len(label) - 1 and character in ". ":  # Windows drops these
            return True
        return character in _NEVER or not character.isprintable()

    return "".join(
        _percent(character) if is_unsafe(place, character) else character
        for place, character in enumerate(label)
    )


def _percent(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))
