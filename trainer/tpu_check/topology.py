"""The TPU slices that can be named, such as `v5e:2x2`."""

import math
import re
from dataclasses import dataclass

from trainer.common.errors import InputError
from trainer.settings import Auto, uneven_batch

_GIB = 2**30
_GENERATIONS = {  # libtpu's name for it, memory per chip, dimensions
    "v4": ("v4", 32 * _GIB, 3),
    "v5e": ("v5litepod", 16 * _GIB, 2),
    "v5p": ("v5p", 95 * _GIB, 3),
    "v6e": ("v6e", 32 * _GIB, 2),
}


@dataclass(frozen=True)
class Topology:
    """Describes a TPU slice: its chips, their memory, and libtpu's name for it."""

    name: str
    chips: int
    accelerator_type: str
    chip_memory_bytes: int

    @classmethod
    def parse(cls, name: str) -> "Topology":
        match = re.fullmatch(r"(\w+):([1-9]\d?(?:x[1-9]\d?)+)", name.lower())
        if (
            not match
            or match[1] not in _GENERATIONS
            or match[2].count("x") + 1 != _GENERATIONS[match[1]][2]
        ):
            raise InputError(
                f"--topology {name}: name one like v5e:2x2, v6e:2x4, v4:2x2x1 or v5p:2x2x1."
            )
        family, memory, dimensions = _GENERATIONS[match[1]]
        chips = math.prod(map(int, match[2].split("x")))
        size = chips * 2 if dimensions == 3 else chips  # those generations are sold by the core
        return cls(match[0], chips, f"{family}-{size}", memory)

    def require_even_split(self, batch_size: int | Auto) -> None:
        if problem := uneven_batch(batch_size, self.chips):
            raise InputError(problem)
