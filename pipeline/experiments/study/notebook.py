"""Keeps each finished experiment's result, so that a study that is stopped loses one at most."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from components.io import damage, storage
from trainer.common import progress
from trainer.common.hashes import digest

FORMAT = 1


@dataclass(frozen=True)
class Notebook:
    """Caches each experiment's result as a JSON file in a folder."""

    folder: str

    def result(self, title: str, inputs: Any, experiment: Callable[[], Any]) -> Any:
        """Returns an experiment's stored result, and first runs it if there is none.

        `title` and `inputs` must hold all that the result depends on.
        """
        path = storage.join(self.folder, f"{digest([title, inputs])}.json")
        try:
            return storage.read_versioned(path, FORMAT)["result"]
        except (ValueError, KeyError, TypeError):
            damage.set_aside(path, "The experiment is run again.")
        except FileNotFoundError:
            pass
        storage.write_json(path, {"format": FORMAT, "title": title, "result": experiment()})
        progress.finish("Study", title)
        return storage.read_versioned(path, FORMAT)["result"]
