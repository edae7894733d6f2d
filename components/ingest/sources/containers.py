"""The kinds of file that hold many images. A new kind is one module and one row."""

import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence

from components.ingest.sources import (
    archives,
    arrays,
    cifar,
    hdf5,
    numpy_files,
    parquet,
    pixel_table,
)
from components.ingest.sources import tfrecords as records
from components.ingest.sources.base import Item, Part
from components.io.storage import File
from trainer.common.errors import InputError
from trainer.common.names import private

# Takes the file and a prefix for its items' names. It gives no parts if the file is another kind.
Opener = Callable[[File, str], Sequence[Part]]

_ZIP, _TAR = r"\.zip$", r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2|txz)$"
ARCHIVE = re.compile(f"{_ZIP}|{_TAR}", re.I)

KINDS: dict[str, Opener] = {
    _ZIP: archives.zip_parts,
    _TAR: archives.tar_parts,
    r"(\.np[yz]|[-.]idx3?(-ubyte)?(\.gz)?)$": numpy_files.parts,
    r"\.(h5|hdf5?)$": hdf5.parts,
    r"\.(parquet|pq)$": parquet.parts,
    r"(([._]tfrec(ords?)?|\.records?)(-\d+-of-\d+)?|-\d{5}-of-\d{5})(\.gz)?$": records.parts,
    r"(batch(_\d+)?|train|test)\.bin$": cifar.parts,
    r"\.[ct]sv$": pixel_table.parts,
}


def opener(name: str) -> Opener | None:
    """Returns the function that opens a container of this name, or None for any other file."""
    return next((o for pattern, o in KINDS.items() if re.search(pattern, name, re.I)), None)


def opened(item: Item) -> Iterator[Item]:
    """Yields the items inside an item that is a container, or else the item itself.

    Such a container is a batch in an archive, or one image's own array.
    """
    read = opener(item.name)
    if not (read and isinstance(item.content, bytes)):
        yield item
        return
    if ARCHIVE.search(item.name):  # each level would multiply the limit on expansion
        yield Item(item.name, problem="an archive within an archive; unpack the outer one")
        return
    with tempfile.TemporaryDirectory() as folder:
        name = posixpath.basename(item.name).encode()[-200:].decode(errors="ignore")
        file = File(os.path.join(folder, name), len(item.content), 0)
        with open(file.path, "wb") as copy:
            copy.write(item.content)
        try:
            is_array = numpy_files.is_numpy(name)
            parts = arrays.as_one_image(numpy_files.NumpyFile(file), item.name) if is_array else []
            if not (parts := parts or list(read(file, f"{item.name}/"))):
                yield item
            for part in parts:
                for inner in part.items():
                    label, subject = item.label or inner.label, item.subject or inner.subject
                    yield inner._replace(label=label, subject=subject)
        except InputError as error:
            problem = str(error).replace(f"{private(file.path)} ", "").rstrip(".")
            yield Item(item.name, problem=problem, declared_image=True)
