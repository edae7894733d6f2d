"""Images in zip and tar archives, read in place: nothing is unpacked to disk."""

import functools
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from components import storage
from components.ingest import limits
from components.ingest.sources import base
from components.ingest.sources.base import Item, Part
from components.storage import File
from trainer.errors import InputError

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flag bits of a zip member


def _damaged(path: str, error: Exception) -> InputError:
    return InputError(f"{path} is damaged or cut short ({error}). Copy or download it again.")


@functools.lru_cache(maxsize=1)  # reading the index again for each part would be quadratic
def _open_zip(file: File) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(storage.open_binary(file.path))
    except _DAMAGE as error:
        raise _damaged(file.path, error) from error


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 without saying so
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = member.filename
    return name.replace("\\", "/").removeprefix("./")


@dataclass(frozen=True)
class ZipMembers:
    file: File
    prefix: str
    positions: Sequence[int]

    @property
    def count(self) -> int:
        return len(self.positions)

    def items(self) -> Iterator[Item]:
        archive = _open_zip(self.file)
        for position in self.positions:
            member = archive.infolist()[position]
            name = self.prefix + _zip_name(member)
            if member.file_size > limits.MAX_FILE_BYTES:
                yield Item(name, problem=limits.FILE_TOO_LARGE)
            elif member.flag_bits & _ENCRYPTED:
                yield Item(name, problem="protected by a password")
            else:
                try:
                    yield Item(name, archive.read(member))
                except (*_DAMAGE, NotImplementedError) as error:
                    passing = base.PASSING if getattr(error, "errno", None) else ""
                    yield Item(name, problem=passing + "cannot be unpacked")


def zip_parts(file: File, prefix: str) -> list[Part]:
    members = _open_zip(file).infolist()
    base.check_expansion(file.path, file.size, sum(member.file_size for member in members))
    names = map(_zip_name, members)
    wanted = [i for i, name in enumerate(names) if name[-1:] != "/" and not base.is_litter(name)]
    return [ZipMembers(file, prefix, positions) for positions in base.in_parts(wanted)]


@dataclass(frozen=True)
class Tar:
    """One part however large, since a compressed tar can only be read from its start."""

    file: File
    prefix: str
    count = None

    def items(self) -> Iterator[Item]:
        try:
            with storage.open_binary(self.file.path) as raw, tarfile.open(None, "r|*", raw) as tar:
                yield from self._members(tar)
        except _DAMAGE as error:
            raise _damaged(self.file.path, error) from error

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
