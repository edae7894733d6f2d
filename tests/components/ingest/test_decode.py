import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from components.ingest.decode import Unreadable, pages
from components.ingest.values import USUAL
from tests.support import encoded, noise

UPRIGHT = np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((16, 16))).astype(np.uint8)
STORED_FOR_ORIENTATION = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: np.rot90(UPRIGHT),
    7: np.rot90(UPRIGHT, 2).T,
    8: np.rot90(UPRIGHT, -1),
}


def heif(name):
    """Written by pillow-heif from the pictures below, since pi-heif has no encoder."""
    return zipfile.Path(Path(__file__).with_name("heif.zip"), f"{name}.heic").read_bytes()


def decode(content):
    return next(pages(content, USUAL)).decoded


def shown(content):
    return np.asarray(decode(content).image.convert("RGB")).astype(int)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF"])
def test_every_format_reads(kind):
    picture = Image.new("RGB", (48, 32), (200, 60, 20))
    content = heif("plain") if kind == "HEIF" else encoded(picture, kind)
    np.testing.assert_allclose(shown(content), picture, atol=5)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_orientation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = np.ascontiguousarray(STORED_FOR_ORIENTATION[orientation])
    content = heif(orientation) if kind == "HEIF" else encoded(stored, kind, exif=exif.tobytes())
    image, full_size = decode(content)
    assert full_size == (48, 32)
    assert np.abs(np.asarray(image.convert("L"), int) - UPRIGHT).mean() < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled(kind):
    deep = UPRIGHT.astype(np.uint16) * 257
    np.testing.assert_array_equal(shown(encoded(deep, kind))[..., 0], UPRIGHT)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_is_not_inverted(kind):
    red = Image.new("CMYK", (16, 16), (0, 255, 255, 0))
    np.testing.assert_allclose(shown(encoded(red, kind))[0, 0], (255, 0, 0), atol=3)


def test_transparency_is_laid_on_white():
    half_black = Image.new("RGBA", (4, 4), (0, 0, 0, 128))
    assert shown(encoded(half_black))[0, 0].tolist() == [127] * 3
    assert shown(encoded(Image.new("LA", (4, 4), (0, 0)))).min() == 255
    assert shown(encoded(Image.new("P", (4, 4), 0), "GIF", transparency=0)).min() == 255


def test_an_animation_gives_its_first_frame():
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    assert shown(encoded(first, "GIF", save_all=True, append_images=[second]))[0, 0].tolist() == [
        255,
        0,
        0,
    ]


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = (
        srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    )
    red = Image.new("RGB", (4, 4), (255, 0, 0))
    np.testing.assert_allclose(
        shown(encoded(red, icc_profile=red_for_blue))[0, 0], (0, 0, 255), atol=2
    )
    assert shown(encoded(red, icc_profile=b"nonsense"))[0, 0].tolist() == [255, 0, 0]


def test_a_large_jpeg_is_decoded_at_reduced_scale():
    image, full_size = decode(encoded(Image.new("RGB", (4000, 3000)), "JPEG"))
    assert (image.size, full_size) == ((500, 375), (4000, 3000))


def claiming_size(width, height):
    png = bytearray(encoded(noise(1)))
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty file"),
        (b"<html>404</html>", "not an image"),
        (encoded(noise(1, (64, 64, 3)), "JPEG")[:1500], "truncated JPEG"),
        (encoded(noise(1))[:300], "truncated PNG"),
        (claiming_size(20_000, 20_000), "256 megapixels"),
        (claiming_size(90_000, 90_000), "256 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_shown_has_a_reason(content, reason):
    (error,) = pages(content, USUAL)
    assert isinstance(error, Unreadable) and reason in str(error)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_a_palette_of_any_depth_with_a_transparent_entry(bits):
    picture = Image.fromarray(np.uint8([[0, 1]]))
    picture.putpalette([200, 60, 20, 0, 0, 0])
    pixels = shown(encoded(picture, bits=bits, transparency=1))
    assert pixels.tolist() == [[[200, 60, 20], [255, 255, 255]]]


@pytest.mark.parametrize("stored", [np.uint8([[90, 7]] * 2), np.uint16([[90 * 257, 7]] * 2)])
def test_a_grey_level_that_stands_for_transparency(stored):
    assert shown(encoded(stored, transparency=7))[..., 0].tolist() == [[90, 255]] * 2
