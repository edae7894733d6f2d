"""Models that were trained elsewhere."""

import pickle

import h5py
import numpy as np
import onnx
import onnx.parser
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given
from hypothesis import strategies as st

from components.evaluator import foreign_models, image_sets
from components.evaluator.reference import Collection
from components.generator import BrokenModel, Generator, Reading, output_range
from components.io import model_files
from components.settings import GateSettings
from pipeline import preflight
from tests import nights
from tests.components.ingest.writers import put
from tests.support import failed, fashion, write_images
from trainer.common.errors import InputError

IMAGES = fashion()[0]
TABLE = IMAGES[:50]
RANGES = [(0, 1), (-1, 1), (0, 255)]


def rows_of(seeds, count):
    """Which rows of its table a model below draws: worked out apart from any runtime."""
    firsts = np.float32([np.random.default_rng(seed).normal() for seed in seeds])
    return (np.abs(firsts) * np.float32(1e5)).astype(np.int64) % count


def saved_model(folder, names=("serving_default",), shape=(None, 3)):
    """The n-th signature gives the table's images over n, in 0 to 1, after a vector of scores."""

    def signature(number):
        @tf.function(input_signature=[tf.TensorSpec(shape)], autograph=False)
        def generate(z):
            firsts = tf.reshape(z, [tf.shape(z)[0], -1])[:, 0]
            rows = tf.cast(tf.abs(firsts) * 1e5, tf.int64) % len(TABLE)
            return {"a_score": firsts, "output": tf.gather(np.float32(TABLE // number / 255), rows)}

        return generate

    signatures = {name: signature(number) for number, name in enumerate(names, 1)}
    tf.saved_model.save(tf.Module(), str(folder), signatures)
    return str(folder)


def onnx_model(path, values, batch="n"):
    """As PyTorch's are: latents [n, 4, 1, 1] in, and channels first out."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        generator (float[{batch}, 4, 1, 1] z) => (float[{batch}, c, 28, 28] out)
        <int64 first = {{0}}, float scale = {{100000.0}}, int64 count = {{{len(values)}}}> {{
            flat = Flatten(z)
            firsts = Gather<axis = 1>(flat, first)
            sizes = Abs(firsts)
            scaled = Mul(sizes, scale)
            whole = Cast<to = 7>(scaled)
            rows = Mod(whole, count)
            out = Gather(table, rows)
        }}""")
    table = np.float32(values).transpose(0, 3, 1, 2)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, path)
    return str(path)


@given(
    st.sampled_from(RANGES),
    st.sampled_from(["as they are", "pale", "dark"]),
    st.sampled_from([0, 0.1]),
    st.booleans(),
)
def test_the_range_is_the_one_that_matches_real_images(ends, look, overshoot, bright_pixel):
    images = {"as they are": IMAGES, "pale": 140 + IMAGES // 3, "dark": IMAGES // 8}[look]
    shares = images[:40] / 255
    shares += overshoot * ((shares == 1) * 1.0 - (shares == 0))
    shares[3, 5, 5] += 4 * bright_pixel
    values = ends[0] + shares * (ends[1] - ends[0])
    assert output_range.likeliest(values, images[40:80]) == ends


def test_no_range_is_chosen_that_would_hide_half_of_the_output():
    grey_noise = np.random.default_rng(0).uniform(-1, 0.3, (40, 28, 28, 1))
    assert output_range.likeliest(grey_noise, IMAGES[:40] // 4) == (-1, 1)


@pytest.mark.parametrize("ends", [[1, 0], [0, 0], [0], [0, float("inf")], "0..1"])
def test_a_range_must_rise(ends):
    with pytest.raises(ValueError, match="output_range"):
        GateSettings(output_range=ends)


@pytest.mark.parametrize("batch", [None, 1, 7])
def test_any_batch_size_gives_each_seed_its_image(tmp_path, batch):
    models = (
        saved_model(tmp_path / "model", ["its_only_one"], (batch, 3)),
        onnx_model(tmp_path / "model.onnx", TABLE / 127.5 - 1, batch or "n"),
    )
    for model in models:
        images = Generator(model).images(range(5, 23))
        np.testing.assert_array_equal(images, TABLE[rows_of(range(5, 23), len(TABLE))])


def test_of_several_signatures_one_must_be_named(tmp_path):
    model = saved_model(tmp_path, ["plain", "halved"])
    for reading in (Reading(), Reading("misspelt")):
        with pytest.raises(BrokenModel, match=r"gate\.signature to one of halved, plain"):
            Generator(model, reading)
    images = Generator(model, Reading("halved", (0, 1))).images([4])
    np.testing.assert_array_equal(images, TABLE[rows_of([4], len(TABLE))] // 2)


def test_what_cannot_be_called_says_why(tmp_path):
    with pytest.raises(BrokenModel, match=r"float32\[None, None\], which is neither"):
        Generator(saved_model(tmp_path / "free", shape=(None, None)))
    with pytest.raises(BrokenModel, match="has no signature"):
        Generator(saved_model(tmp_path / "bare", names=()))
    (tmp_path / "cut.onnx").write_bytes(b"cut")
    with pytest.raises(BrokenModel, match="cannot be loaded as ONNX"):
        Generator(str(tmp_path / "cut.onnx"))


def small_onnx(path, signature, body, **metadata):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> generator {signature} {{ {body} }}'
    )
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return str(path)


def filled(name, value, shape):
    """Nodes that spread `value` over a batch of one."""
    size = f"{name}_size = Constant<value_ints = {[1, *shape]}>() "
    return f"{size}{name} = Expand({value}, {name}_size) "


ZERO, ONE = "zero = Constant<value_float = 0.0>() ", "one = Constant<value_float = 1.0>() "


def test_the_largest_output_is_drawn_and_an_empty_label_is_no_input(tmp_path):
    shapes = {"image": [3, 4, 4], "features": [512, 4, 4], "full": [3, 16, 16], "w": [8, 64]}
    outputs = ", ".join(f"float{[1, *shape]} {name}" for name, shape in shapes.items())
    body = "".join(filled(n, "one" if n == "full" else "zero", s) for n, s in shapes.items())
    signature = f"(float[1, 8] z, float[1, 0] c) => ({outputs})"
    generator = Generator(small_onnx(tmp_path / "g.onnx", signature, ZERO + ONE + body))
    np.testing.assert_array_equal(generator.images([0, 1]), np.full((2, 16, 16, 3), 255))


@pytest.mark.parametrize("ends", RANGES)
@pytest.mark.parametrize(("ground", "level"), [("white", 255), ("black", 0)])
def test_rgba_output_is_laid_on_the_ground(tmp_path, ends, ground, level):
    rgba = np.concatenate([np.full((50, 28, 28, 3), 90), 255 * (TABLE > 100)], -1)
    values, laid = ends[0] + rgba / 255 * (ends[1] - ends[0]), np.where(TABLE > 100, 90, level)
    assert output_range.likeliest(values, laid, ground) == ends
    model = onnx_model(tmp_path / "g.onnx", values)
    images = Generator(model, Reading(range=ends, ground=ground)).images(range(4))
    np.testing.assert_array_equal(images, laid[rows_of(range(4), 50)].repeat(3, -1))


def conditional(path, label="int64[1] second", **metadata):
    """Each image is flat, at the level of its class's number."""
    if "3]" in label:
        body = "at = ArgMax<axis = 1>(second) number = Cast<to = 1>(at) "
    else:
        body = "number = Cast<to = 1>(second) "
    signature = f"(float[1, 8] first, {label}) => (float[1, 1, 8, 8] out)"
    return small_onnx(path, signature, body + filled("out", "number", [1, 8, 8]), **metadata)


def judged_on(model, classes, tmp_path, read):
    """The level that each class's name gives, as the gate asks for it."""
    dataset = read(write_images(tmp_path / "data", TABLE[: len(classes)], classes))
    real, settings = Collection(dataset, dataset.used()), GateSettings(output_range=[0, 255])
    reading = foreign_models.candidate_reading(model, real, settings)
    (block,) = image_sets.generated(model, reading, classes, (8, 8, 1))
    return {record.label: int(record.pixels.max()) for record in block.load()}


@pytest.mark.usefixtures("without_beam")
@pytest.mark.parametrize("label", ["int64[1] second", "int32[1, 1] second", "float[1, 3] second"])
def test_a_class_input_gets_the_data_s_classes_in_order(tmp_path, read, caplog, label):
    model = conditional(tmp_path / "g.onnx", label)
    assert judged_on(model, ["10", "2", "1"], tmp_path, read) == {"1": 0, "2": 1, "10": 2}
    assert "assumed to be in the data's order, since it names none: 1, 2, 10." in caplog.text


@pytest.mark.usefixtures("without_beam")
@pytest.mark.parametrize("names", ['["c", "a", "b"]', "{0: 'c', 1: 'a', 2: 'b'}", None])
def test_a_model_that_names_its_classes_keeps_their_order(tmp_path, read, caplog, names):
    model = conditional(tmp_path / "g.onnx", **({"names": names} if names else {}))
    if not names:
        (tmp_path / "g.onnx.json").write_text('{"labels": ["c", "a", "b"]}')
    assert judged_on(model, "abc", tmp_path, read) == {"c": 0, "a": 1, "b": 2}
    assert "in the order that it names itself: c, a, b." in caplog.text


def test_a_class_input_that_does_not_fit_says_why(tmp_path):
    model = conditional(tmp_path / "g.onnx", "float[1, 3] second")
    with pytest.raises(BrokenModel, match="one of 3 classes in 'second', but the data has 2"):
        Generator(model, Reading(classes=("a", "b"))).images([0])
    with pytest.raises(BrokenModel, match="at most a class beside it, named 'label'"):
        Generator(conditional(tmp_path / "truncated.onnx", "float[1] second"))


def test_a_base_path_means_its_highest_version(tmp_path):
    put(tmp_path, {"9/saved_model.pb": "", "10/saved_model.pb": "", "notes/1": ""})
    assert model_files.highest_version(str(tmp_path)) == f"{tmp_path}/10"
    assert model_files.highest_version(str(tmp_path / "notes")) is None
    with pytest.raises(InputError, match="11 is the highest version, but holds no whole model"):
        model_files.highest_version(str(put(tmp_path, {"11/variables/a": ""})))


def test_the_advice_for_a_keras_file_works(tmp_path):
    layers = [tf_keras.layers.Dense(16, input_shape=[3]), tf_keras.layers.Reshape([4, 4, 1])]
    model = tf_keras.Sequential(layers)
    model.save(tmp_path / "model.h5"), model.save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "only.h5")
    for name, words in (
        ("model.h5", "load_model"),
        ("model.keras", "load_model"),
        ("only.h5", "load_weights"),
    ):
        with pytest.raises(InputError, match=rf"{words}\(FILE\).*export"):
            preflight.check_candidate(str(tmp_path / name))
    tf_keras.models.load_model(tmp_path / "model.h5").export(str(tmp_path / "generator"))
    assert Generator(str(tmp_path / "generator")).shape == (4, 4, 1)

    with h5py.File(tmp_path / "samples.h5", "w") as file:
        file["images"] = TABLE
    preflight.check_candidate(str(tmp_path / "samples.h5"))


@pytest.mark.parametrize("name", ["network-snapshot.pkl", "G.PTH", "last.ckpt"])
def test_a_pickle_gets_advice(tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps({}))
    with pytest.raises(InputError, match=r"torch\.onnx\.export"):
        preflight.check_candidate(str(tmp_path / name))


@pytest.mark.slow
def test_a_perfect_onnx_model_that_overshoots_is_blessed_and_beats_another(tmp_path):
    shares = IMAGES[2000:6000] / 255
    onnx_model(tmp_path / "new.onnx", shares + 0.1 * ((shares == 1) * 1.0 - (shares == 0)), 8)
    onnx_model(tmp_path / "old.onnx", IMAGES[6000:6020] / 127.5 - 1)
    np.save(tmp_path / "real.npy", IMAGES[:1000])
    flags = ["--set=gate.extractor=resnet18", "--set=gate.samples=100", "--baseline=old.onnx"]
    result = nights.wgan_json("gate", "new.onnx", "--data=real.npy", *flags, cwd=tmp_path)
    assert (failed(result["checks"]), result["metrics"]["output_range"]) == (set(), [0, 1])
    assert result["metrics"]["baseline"] > result["metrics"]["frechet"]
    assert any("read as 0 to 1" in warning for warning in result["warnings"])
