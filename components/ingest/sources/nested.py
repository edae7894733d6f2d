"""Opens a container that is itself an item: a batch in an archive, or one image's own array."""

import os
import posixpath
import tempfile
from collections.abc import Iterator

from components.ingest.sources import arrays, containers, numpy_files
from components.ingest.sources.base import Item
from components.io.storage import File
from trainer.common.errors import InputError


def items(item: Item) -> Iterator[Item]:
    opener = containers.opener(item.name)
    if not (opener and isinstance(item.content, bytes)):
        yield item
        return
    if containers.ARCHIVE.search(item.name):  # each level would multiply the limit on expansion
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
            if not (parts := parts or list(opener(file, f"{item.name}/"))):
                yield item
            for part in parts:
                for inner in part.items():
                    yield inner._replace(label=item.label) if item.label else inner
        except InputError as error:
            problem = str(error).replace(f"{file.path} ", "").rstrip(".")
            yield Item(item.name, problem=problem, declared_image=True)
