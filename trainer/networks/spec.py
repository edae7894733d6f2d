"""What a network builder is told."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trainer.common.pictures import ImageShape

_SMALLEST_MAP = 8  # px; feature maps halve until they are no larger


def side_of(shape: Sequence[int]) -> float:
    """Returns the side, in px, of a square with the area of this height and width."""
    return math.sqrt(shape[0] * shape[1])


@dataclass(frozen=True)
class NetworkSpec:
    """Tells a network builder the shapes, classes, width and precision to build for."""

    image_shape: ImageShape
    latent_size: int
    classes: int  # 0 unless conditional
    width: int
    dtype: str  # the Keras policy to give each layer: float32 or mixed_bfloat16
    weight_clipping: bool

    @property
    def halvings(self) -> int:
        return max(2, math.ceil(math.log2(max(self.image_shape[:2]) / _SMALLEST_MAP)))

    @property
    def smallest_map(self) -> tuple[int, int]:
        height, width, _ = self.image_shape
        return math.ceil(height / 2**self.halvings), math.ceil(width / 2**self.halvings)

    def channels(self, halvings: int) -> int:
        """Returns the channels of the feature map after that many halvings, counting from 1."""
        return self.width * min(8, 2 ** (halvings - 1))
