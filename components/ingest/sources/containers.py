"""The kinds of file that hold many images. A new kind is one module and one row."""

import re
from collections.abc import Callable, Sequence

from components.ingest.sources import archives, cifar, hdf5, numpy_files, parquet, pixel_table
from components.ingest.sources import tfrecords as records
from components.ingest.sources.base import Part
from components.io.storage import File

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
    return next((o for pattern, o in KINDS.items() if re.search(pattern, name, re.I)), None)
