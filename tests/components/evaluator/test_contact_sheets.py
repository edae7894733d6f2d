import io

import numpy as np
import pytest
from PIL import Image

from components.evaluator.contact_sheets import look_like
from tests.support import encoded, fashion, noise
from trainer.common.pictures import grid

pytestmark = pytest.mark.fast
IMAGES = fashion()[0][:64]


def resized(image, side, method=Image.Resampling.BICUBIC):
    return np.asarray(Image.fromarray(image[..., 0]).resize((side, side), method))[..., None]


SHEETS = {
    "lines between": grid(IMAGES),
    "edge to edge": np.vstack([np.hstack(row) for row in IMAGES.reshape(8, 8, 28, 28, 1)]),
    "resized": resized(grid(IMAGES), 300),
    "margins": np.pad(grid(IMAGES), [(30, 20), (40, 10), (0, 0)], constant_values=255),
}


@pytest.mark.parametrize("kind", SHEETS)
def test_a_sheet_is_noticed(kind):
    assert look_like([SHEETS[kind]])


def test_single_pictures_are_not_sheets():
    smooth = [resized(image, 128) for image in IMAGES[:16]]
    blocky = [resized(image, 224, Image.Resampling.NEAREST) for image in IMAGES[:16]]
    jpegs = [Image.open(io.BytesIO(encoded(image, "JPEG", quality=5))) for image in smooth]
    for images in (IMAGES, smooth, blocky, list(map(np.atleast_3d, jpegs)), noise(4, (64, 64, 3))):
        assert not look_like(images)
