"""Text as editors and spreadsheets save it, and figures as people read them."""

import codecs
import datetime
import json


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("wgan.cp1252", _as_windows)


def decode(content: bytes) -> str:
    """Decodes UTF-8, -16 or -32 text, and reads any byte that is invalid there as Windows-1252.

    A statistical detector would misread short files, and all of a UTF-8 file for one bad byte.
    """
    text = content.decode(json.detect_encoding(content), "wgan.cp1252")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def figure(value: float | None) -> str:
    """Formats a number to three significant digits, or whole from 1,000 up. None is a dash."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def minute(time: str | None) -> str:
    """Shortens an ISO time to `YYYY-MM-DD HH:MM`."""
    return (time or "")[:16].replace("T", " ")


def now() -> str:
    """Returns the current UTC time in ISO format, to the second."""
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")


def timestamp(time: str) -> float:
    return datetime.datetime.fromisoformat(time).timestamp()


def hours_since(time: str) -> float:
    return (timestamp(now()) - timestamp(time)) / 3600


def duration(seconds: float) -> str:
    """Formats seconds in the largest unit of which they are at least two."""
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
