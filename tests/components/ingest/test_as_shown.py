"""Pixels are as a viewer shows them."""

import io

import numpy as np
import pytest
import tifffile

from components.ingest.decode import pages
from components.ingest.values import USUAL
from tests.components.ingest.writers import put
from tests.support import encoded, noise, pixels_by_name, skipped, write_images

pytestmark = pytest.mark.usefixtures("without_beam")
SHAPES = noise(4, (16, 16, 1)) > 127


def icons(levels):
    colours = np.broadcast_to(np.uint8(levels)[:, None, None, None], (4, 16, 16, 3))
    return np.concatenate([colours, SHAPES * np.uint8(255)], -1)


@pytest.mark.parametrize(
    ("levels", "ground", "named"),
    [([0] * 4, 255, ""), ([255, 255, 255, 90], 0, "black"), ([0, 0, 255, 255], 128, "grey")],
)
def test_one_ground_shows_every_shape(tmp_path, read, levels, ground, named):
    dataset = read(write_images(tmp_path, icons(levels)))
    found = pixels_by_name(dataset)
    for number, level in enumerate(levels):
        expected = np.where(SHAPES[number], level, ground)
        np.testing.assert_array_equal(found[f"{number:05d}.png"], expected)
    assert [named in warning for warning in dataset.warnings] == [True] * bool(named)


def test_a_stray_white_shape_changes_no_other_image_and_is_named(tmp_path, read):
    write_images(tmp_path, noise(60))
    dataset = read(put(tmp_path, {"logo.png": encoded(icons([255] * 4)[0])}))
    assert dataset.ground == "white"
    assert "‹logo.png›, are white shapes" in dataset.warnings[0]


def tiff(planes, **options):
    tifffile.imwrite(buffer := io.BytesIO(), planes, photometric="minisblack", **options)
    return buffer.getvalue()


def shown(content):
    return [np.asarray(page.decoded.image) for page in pages(content, USUAL)]


@pytest.mark.parametrize(
    ("axes", "options"),
    [("ZCYX", {"imagej": True}), ("ZCYX", {"ome": True}), ("CZYX", {"ome": True}), ("CZYX", {})],
)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_pages_that_are_channels_make_one_image(axes, options, scale):
    images = noise(2)
    planes = np.einsum(f"ZYXC->{axes}", images) * scale
    np.testing.assert_array_equal(shown(tiff(planes, metadata={"axes": axes}, **options)), images)


def test_channels_take_the_colours_that_the_header_gives_them():
    planes = noise(2, (16, 16))
    tables = np.zeros((2, 3, 256), np.uint8)
    tables[0, 2] = tables[1, 1] = np.arange(256)
    for content in (
        tiff(planes, imagej=True, metadata={"axes": "CYX", "LUTs": list(tables)}),
        tiff(planes, ome=True, metadata={"axes": "CYX", "Channel": {"Color": [0xFFFF, 0xFF00FF]}}),
    ):
        np.testing.assert_array_equal(shown(content), [np.dstack([0 * planes[0], *planes[::-1]])])


def test_pages_that_are_slices_stay_apart():
    planes = noise(3, (16, 16))
    content = tiff(planes, imagej=True, metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(shown(content), planes)


def test_a_kind_that_is_not_read_is_called_by_its_name(tmp_path, read):
    names = {"a.nii.gz": "NIfTI", "b.FITS": "FITS", "c.tga": "TGA", "d.dcm": "DICOM"}
    files = dict.fromkeys(names, b"no telling start") | {"e.dng": encoded(noise(1)[0], "TIFF")}
    write_images(put(tmp_path, files), noise(1, seed=1))
    reasons = skipped(read(tmp_path))
    for name, kind in (names | {"e.dng": "raw file"}).items():
        assert kind in reasons[name]
