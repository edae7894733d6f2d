"""Members' names in a zip that does not say how they are encoded."""

import contextlib
import re
import zipfile
from collections.abc import Sequence

import charset_normalizer

_UTF8_NAME = 0x800  # a flag bit
_OTHER_CODE_PAGES = ["cp932", "gbk", "big5", "cp949", "cp866"]
_HALF_WIDTH_KANA = re.compile("[\uff61-\uff9f]")  # what other code pages look like as Japanese


def _undeclared(member: zipfile.ZipInfo) -> bytes | None:
    if member.flag_bits & _UTF8_NAME or member.filename != member.orig_filename:
        return None
    return member.orig_filename.encode("cp437", "replace")


def _is_western(name: bytes, plain_share: float) -> bool:
    """As code page 437, each odd byte is a letter in a word with over that share of plain ones."""
    words = [w for w in re.split(r"[\0-@\[-`{-\x7f]", name.decode("cp437")) if not w.isascii()]
    return all(
        word.isalpha()
        and (word[1:].islower() or word.isupper())
        and sum(map(str.isascii, word)) > plain_share * len(word)
        for word in words
    )


def code_page(members: Sequence[zipfile.ZipInfo]) -> str:
    """One for the whole archive, since a single name is too short to tell."""
    names = {
        piece
        for name in map(_undeclared, members)
        if name and name.decode(errors="ignore").encode() != name
        for piece in name.split(b"/")
        if not piece.isascii()
    }
    if 2 * sum(_is_western(name, 0.5) for name in names) >= len(names):
        return "cp437"
    sample = b"\n".join(sorted(names))
    with contextlib.suppress(UnicodeError):
        if not _HALF_WIDTH_KANA.search(sample.decode("cp932")):
            return "cp932"
    if all(_is_western(name, 0) for name in names):
        return "cp437"
    guess = charset_normalizer.from_bytes(sample, cp_isolation=_OTHER_CODE_PAGES).best()
    return guess.encoding if guess else "cp437"


def name_of(member: zipfile.ZipInfo, encoding: str) -> str:
    name = member.filename
    if raw := _undeclared(member):
        try:
            name = raw.decode()  # macOS writes UTF-8 without saying so
        except UnicodeError:
            name = raw.decode(encoding, "backslashreplace")
    # Only now: in Japanese, the second byte of a character may be that of a backslash.
    return name.replace("\\", "/").removeprefix("./")
