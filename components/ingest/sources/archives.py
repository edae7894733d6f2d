"""Images in zip and tar archives, read in place: nothing is unpacked to disk."""

import functools
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from components.ingest import limits
from components.ingest.sources import base, zip_names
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
            if member.file_size > limits.MAX_FILE_BYTES:
                return Item(name, problem=limits.FILE_TOO_LARGE)
            if member.flag_bits & _ENCRYPTED:
                return Item(name, problem="protected by a password")
            return Item(name, archive.read(member))
        except (*_DAMAGE, NotImplementedError, IndexError) as error:
            passing = base.PASSING if getattr(error, "errno", None) else ""
            return Item(name, problem=passing + "cannot be unpacked")


def zip_parts(file: File, prefix: str) -> list[Part]:
    members = _open_zip(file).infolist()
    base.check_expansion(file.path, file.size, sum(member.file_size for member in members))
    encoding = zip_names.code_page(members)
    note = f"The zip does not say how its names are encoded. They are read as {encoding}"
    wanted = [
        (position, prefix + name, member.file_size, member.CRC)
        for position, member in enumerate(members)
        if (name := zip_names.name_of(member, encoding))[-1:] != "/" and not base.is_litter(name)
    ]
    return [ZipMembers(file, some, note * (encoding != "cp437")) for some in base.in_parts(wanted)]


@dataclass(frozen=True)
class Tar(Part):
    """One part however large, since a compressed tar can only be read from its start."""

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
                yield Item(name, problem="link inside an archive")
            elif member.size > limits.MAX_FILE_BYTES:
                yield Item(name, problem=limits.FILE_TOO_LARGE)
            elif content := tar.extractfile(member):
                yield Item(name, content.read())
            else:
                yield Item(name, problem="not a regular file")


def tar_parts(file: File, prefix: str) -> list[Part]:
    return [Tar(file, prefix)]
