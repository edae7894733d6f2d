"""Text as editors and spreadsheets save it, and figures as people read them."""

import codecs
import datetime
import json


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("wgan.cp1252", _as_windows)


def decode(content: bytes) -> str:
    """UTF-8, -16 or -32. A byte that is none of these is what Windows calls ANSI.

    A statistical detector would misread short files, and all of a UTF-8 file for one bad byte.
    """
    text = content.decode(json.detect_encoding(content), "wgan.cp1252")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def minute(time: str | None) -> str:
    return (time or "")[:16].replace("T", " ")


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


def timestamp(time: str) -> float:
    return datetime.datetime.fromisoformat(time).timestamp()


def hours_since(time: str) -> float:
    return (timestamp(now()) - timestamp(time)) / 3600


def duration(seconds: float) -> str:
    """In the largest unit of which it is at least two."""
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
