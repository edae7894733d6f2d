"""Text files as editors and spreadsheets save them."""

import codecs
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
