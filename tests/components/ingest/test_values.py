import numpy as np
import pydantic
import pytest
from PIL import Image

from components.settings import DataSettings
from tests.components.ingest.writers import deep_png, deep_tiff, npy, put
from tests.support import encoded, noise, pixels_by_name
from trainer.common.errors import InputError
from trainer.common.hashes import digest

pytestmark = pytest.mark.usefixtures("without_beam")
GREY = noise(12, (16, 16))


def tiffs(folder, images):
    files = {f"{i:02d}.tif": encoded(Image.fromarray(x), "TIFF") for i, x in enumerate(images)}
    return put(folder, files)


def stack(folder, images):
    return put(folder, {"all.npy": npy(images)})


def shown(dataset):
    return np.squeeze([pixels for _, pixels in sorted(pixels_by_name(dataset).items())])


@pytest.mark.parametrize("write", [tiffs, stack])
@pytest.mark.parametrize(("black", "white"), [(0, 1), (-1, 1), (0, 255)])
def test_floats_that_overshoot_are_clipped_on_one_scale(tmp_path, read, write, black, white):
    expected, span = GREY.copy(), white - black
    expected[1] //= 255  # one nearly black image, which alone would fit a narrower range
    images = np.float32(expected / 255 * span + black)
    images[::3, 0, :2], expected[::3, 0, :2] = (white + 0.04 * span, black - 0.04 * span), (255, 0)
    dataset = read(write(tmp_path, images))
    np.testing.assert_array_equal(shown(dataset), expected)
    assert not dataset.warnings


def test_one_wild_value_does_not_darken_the_collection(tmp_path, read):
    images = np.float32(GREY / 255)
    images[0, 0, 0], images[1, 0, 0] = 900, np.nan
    dataset = read(tiffs(tmp_path, images))
    np.testing.assert_array_equal(shown(dataset)[:, 1:], GREY[:, 1:])
    assert "clipped" in dataset.warnings[0]


@pytest.mark.parametrize("write", [tiffs, stack])
@pytest.mark.parametrize("white", [1023, 4095, 16_383])
def test_fewer_bits_than_sixteen_warn_until_the_range_is_set(tmp_path, read, write, white):
    write(tmp_path, np.rint(GREY * (white / 255)).astype(np.uint16))
    (warning,) = read(tmp_path).warnings
    assert "data.range" in warning
    dataset = read(tmp_path, range=[0, white])
    np.testing.assert_array_equal(shown(dataset), GREY)
    assert not dataset.warnings


def test_signed_values_need_a_range(tmp_path, read):
    stack(tmp_path, GREY.astype(np.int16) * 8 - 1024)
    with pytest.raises(InputError, match=r"from -1,024 to 1,016.*data\.range"):
        read(tmp_path)
    np.testing.assert_array_equal(shown(read(tmp_path, range=[-1024, 1016])), GREY)


def test_a_range_for_deep_images_leaves_bytes_alone(tmp_path, read):
    np.testing.assert_array_equal(shown(read(stack(tmp_path, GREY), range=[0, 4095])), GREY)


def test_deep_colour_keeps_its_transparency(tmp_path, read):
    values = np.full((16, 16, 4), 4095, np.uint16) * np.uint16([1, 0, 0, 0])
    values[8:, :, 3] = 65_535
    pixels = shown(read(put(tmp_path, {"a.png": deep_png(values)}), range=[0, 4095]))
    assert pixels[[0, 15], 0].tolist() == [[255, 255, 255], [255, 0, 0]]


@pytest.mark.parametrize("given", [[4095, 0], [1], 4095, "wide", [0, True], [0, float("inf")]])
def test_a_range_is_black_and_then_white(given):
    with pytest.raises(pydantic.ValidationError, match="black and then white"):
        DataSettings(path="a", range=given)


def released_inputs():
    """Values between the 256 levels, so that any change in rounding changes the hashes."""
    unit = np.random.default_rng(7).random((6, 24, 24, 3))
    shorts = (unit * 65_535).astype(np.uint16)
    return {
        "float TIFFs": lambda to: tiffs(to, np.float32(unit[..., 0])),
        "float TIFFs to 255": lambda to: tiffs(to, np.float32(unit[..., 0] * 255)),
        "16-bit grey": lambda to: tiffs(to, shorts[..., 0]),
        "32-bit grey": lambda to: tiffs(to, np.int32(unit[..., 0] * (2**31 - 1))),
        "16-bit PNG": lambda to: put(to, {f"{i}.png": deep_png(x) for i, x in enumerate(shorts)}),
        "16-bit TIFF": lambda to: put(to, {f"{i}.tif": deep_tiff(x) for i, x in enumerate(shorts)}),
        "array to 1": lambda to: stack(to, unit),
        "array from -1": lambda to: stack(to, np.float16(unit * 2 - 1)),
        "array to 255": lambda to: stack(to, np.float32(unit * 255)),
        "16-bit array": lambda to: stack(to, shorts),
        "array of flags": lambda to: stack(to, unit > 0.5),
    }


# As the first release gave them.
RELEASED = {
    "float TIFFs": "54e8086619743be608b3",
    "float TIFFs to 255": "54e8086619743be608b3",
    "16-bit grey": "80ce9f9170dbe9ed3420",
    "32-bit grey": "54e8086619743be608b3",
    "16-bit PNG": "e6ba9bd4643873a8ba04",
    "16-bit TIFF": "e6ba9bd4643873a8ba04",
    "array to 1": "48d7520caa6a3589ad3d",
    "array from -1": "cb1cb1ab531b24151464",
    "array to 255": "48d7520caa6a3589ad3d",
    "16-bit array": "1707cbd363d312e729f8",
    "array of flags": "60730054c35590bea08d",
}


@pytest.mark.parametrize("kind", released_inputs())
def test_what_the_release_read_right_keeps_its_fingerprint(tmp_path, read, kind):
    dataset = read(released_inputs()[kind](tmp_path))
    # So few images are now moved, to put each class on both sides. The rest of it must hold.
    content = sorted((row.content_hash, row.label) for row in dataset.used())
    assert digest([content, dataset.shape, "crop", 0.15]) == RELEASED[kind]
