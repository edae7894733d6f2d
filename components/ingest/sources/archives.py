"""Images in zip and tar archives, read in place: nothing is unpacked to disk."""

import contextlib
import functools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import charset_normalizer

from components.ingest import problems
from components.ingest.sources import base
from components.ingest.sources.base import Item, Part
from components.io import storage
from components.io.storage import File

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
_ENCRYPTED = 0x1  # a flag bit of a zip member


@functools.lru_cache(maxsize=1)  # reading the index again for each part would be quadratic
def _open_zip(file: File) -> zipfile.ZipFile:
    with base.reading(file, "a zip", *_DAMAGE):
        return zipfile.ZipFile(storage.open_binary(file.path))


@dataclass(frozen=True)
class ZipMembers(Part):
    """A part that reads some members of a zip archive."""

    file: File
    members: Sequence[tuple[int, str, int, int]]  # position, name, size and CRC
    note: str

    @property
    def count(self) -> int | None:
        return base.most_images([name for _, name, _, _ in self.members])

    def units(self) -> list[str]:
        return [ascii((*member[1:], self.note)) for member in self.members]

    def items(self) -> Iterator[Item]:
        return (item for _, item in self.items_of(range(len(self.members))))

    def items_of(self, units: Sequence[int]) -> Iterator[tuple[int, Item]]:
        for unit in units:
            position, name, _, _ = self.members[unit]
            note = "" if name.isascii() else self.note
            yield unit, self._item(position, name)._replace(note=note)

    def _item(self, position: int, name: str) -> Item:
        archive = _open_zip(self.file)
        try:
            member = archive.infolist()[position]
            if member.file_size > problems.MAX_FILE_BYTES:
                return Item(name, problem=problems.FILE_TOO_LARGE)
            if member.flag_bits & _ENCRYPTED:
                return Item(name, problem="protected by a password")
            return Item(name, archive.read(member))
        except (*_DAMAGE, NotImplementedError, IndexError) as error:
            if getattr(error, "errno", None):
                return Item(name, problem=base.UNREAD + "cannot be unpacked", kind="unread")
            return Item(name, problem="cannot be unpacked")


def zip_parts(file: File, prefix: str) -> list[Part]:
    """Divides a zip archive's files into parts."""
    members = _open_zip(file).infolist()
    base.check_expansion(file.path, file.size, sum(member.file_size for member in members))
    encoding = _code_page(members)
    note = f"The zip does not say how its names are encoded. They are read as {encoding}"
    wanted = [
        (position, prefix + name, member.file_size, member.CRC)
        for position, member in enumerate(members)
        if (name := _name_of(member, encoding))[-1:] != "/" and not base.is_litter(name)
    ]
    return [ZipMembers(file, some, note * (encoding != "cp437")) for some in base.in_parts(wanted)]


@dataclass(frozen=True)
class Tar(Part):
    """A part that reads a whole tar, since a compressed one can only be read from its start."""

    file: File
    prefix: str

    def items(self) -> Iterator[Item]:
        with (
            base.reading(self.file, "a tar", *_DAMAGE),
            storage.open_binary(self.file.path) as raw,
            tarfile.open(None, "r|*", raw) as tar,
        ):
            yield from self._members(tar)

    def _members(self, tar: tarfile.TarFile) -> Iterator[Item]:
        unpacked = 0
        for member in tar:
            unpacked += member.size
            base.check_expansion(self.file.path, self.file.size, unpacked)
            name = self.prefix + base.printable(member.name).removeprefix("./")
            if member.isdir() or base.is_litter(name):
                continue
            if member.issym() or member.islnk():
                yield Item(name, problem="link inside an archive", kind="link")
            elif member.size > problems.MAX_FILE_BYTES:
                yield Item(name, problem=problems.FILE_TOO_LARGE)
            elif content := tar.extractfile(member):
                yield Item(name, content.read())
            else:
                yield Item(name, problem="not a regular file")


def tar_parts(file: File, prefix: str) -> list[Part]:
    return [Tar(file, prefix)]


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


def _code_page(members: Sequence[zipfile.ZipInfo]) -> str:
    """Of names that do not say theirs. One for the whole archive, as one name is too short."""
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


def _name_of(member: zipfile.ZipInfo, encoding: str) -> str:
    name = member.filename
    if raw := _undeclared(member):
        try:
            name = raw.decode()  # macOS writes UTF-8 without saying so
        except UnicodeError:
            name = raw.decode(encoding, "backslashreplace")
    # Only now: in Japanese, the second byte of a character may be that of a backslash.
    return name.replace("\\", "/").removeprefix("./")
