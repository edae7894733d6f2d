"""What an exported model tells its clients: its shapes, and its classes with their numbers."""

import functools
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trainer.common.errors import InputError

_MOST_NAMED = 20
FORMAT = 1
FILE_NAME = "assets.extra/model.json"


def label_key(name: str) -> str:
    """Returns a class name's normal form, which ignores case, outer space and a number's form."""
    plain = unicodedata.normalize("NFC", name).strip().casefold()
    number = re.fullmatch(r"([-+]?[0-9]{1,18})(\.0*)?", plain)
    return str(int(number[1])) if number else plain


def is_missing(cell: str) -> bool:
    """Returns whether a table's cell means "no value". `none` does not, as it may be a class."""
    return cell.strip().casefold() in ("", "na", "n/a", "#n/a", "<na>", "nan", "null")


def in_order(names: Iterable[str]) -> list[str]:
    """Returns the class names sorted: by value if all are integers, and otherwise as text.

    So among the classes 0 to 999, each one's number is its own name.
    """
    by_text = sorted(names)
    if not all(re.fullmatch(r"(-?[0-9]{1,18})?", label_key(name)) for name in by_text):
        return by_text
    # The unlabelled come last.
    return sorted(by_text, key=lambda name: (not name, int(label_key(name) or 0)))


@dataclass(frozen=True)
class Labels:
    """Maps a model's class names to their numbers, some of which may be reserved."""

    names: Sequence[str] = ()  # a class's number is its place here
    reserved: Collection[int] = ()  # the numbers of classes that had no training image

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> "Labels":
        return cls(description.get("labels", ()), frozenset(description.get("reserved", ())))

    @functools.cached_property
    def offered(self) -> list[int]:
        return [number for number in range(len(self.names)) if number not in self.reserved]

    @property
    def listed(self) -> list[str | None]:
        """Returns the class names by number for clients, with None for a reserved number."""
        return [None if n in self.reserved else name for n, name in enumerate(self.names)]

    @functools.cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        """By name, and by key. An earlier release may have given two spellings a number each."""
        order = [*self.reserved, *reversed(self.offered)]
        by_key = {label_key(self.names[number]): number for number in order}
        return {name: number for number, name in enumerate(self.names)}, by_key

    def find(self, name: str) -> int | None:
        """Returns the number of that class, in any spelling, or None."""
        by_name, by_key = self._numbers
        return by_name.get(name, by_key.get(label_key(name)))

    def for_seed(self, seed: int, name: str | None = None) -> int:
        """Returns the named class's number if it is offered, or else the class for that seed.

        The offered classes take the seeds in turn.
        """
        number = None if name is None else self.find(name)
        if number is None or number in self.reserved:
            return self.offered[seed % len(self.offered)]
        return number

    def number(self, label: str) -> int:
        """Returns an offered class's number, given its name or number, or raises InputError."""
        if not self.names:
            raise InputError("This model takes no label. Train with train.conditional=true.")
        number = self.find(label)
        if number is None and label.isdecimal() and len(label) < 10:
            number = int(label)
        if number is None or number >= len(self.names):
            raise InputError(f"There is no label {label[:80]}: {self._classes()}.")
        self.require([number])
        return number

    def require(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if not 0 <= number < len(self.names):
                raise InputError(f"A label must be from 0 to {len(self.names) - 1}.")
            if number in self.reserved:
                raise InputError(
                    f"Label {number} is reserved for {self.names[number]}, which had no training "
                    f"images when this model was made: {self._classes()}."
                )

    def _classes(self) -> str:
        named = ", ".join(self.names[number] for number in self.offered[:_MOST_NAMED])
        more = len(self.offered) - _MOST_NAMED
        return f"the classes are {named}" + f" and {more:,} more" * (more > 0)


def encode(image_shape: Sequence[int], latent_size: int, labels: Labels) -> bytes:
    """Returns the content of `model.json`: the model's shapes and classes."""
    fields = {"image_shape": image_shape, "latent_size": latent_size, "labels": list(labels.names)}
    reserved = {"reserved": sorted(labels.reserved)} if labels.reserved else {}
    return json.dumps({"format": FORMAT, **fields, **reserved}).encode()
