"""A model from elsewhere is a program, so one that could reach outside is never loaded."""

import pytest
import tensorflow as tf

from components.generator import BrokenModel, Generator

REACHES = {
    "WriteFile": lambda path: tf.io.write_file(path, "x"),
    "ReadFile": lambda path: tf.print(tf.io.read_file(path)),
    "MatchingFiles": lambda path: tf.print(tf.io.matching_files(path)),
    "PrintV2": lambda path: tf.print("x", output_stream=f"file://{path}"),
    "EagerPyFunc": lambda path: tf.py_function(lambda: None, [], []),
    "Dataset": lambda path: tf.print(next(iter(tf.data.TextLineDataset(path)))),
    "SaveV2": lambda path: tf.raw_ops.SaveV2(
        prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0]
    ),
    "RestoreV2": lambda path: tf.raw_ops.RestoreV2(
        prefix=path, tensor_names=["a"], shape_and_slices=[""], dtypes=[tf.float32]
    ),
}


def saved(folder, aside):
    model = tf.Module()
    model.weight = tf.Variable(tf.ones([4, 64]))

    @tf.function(input_signature=[tf.TensorSpec([None, 4])], autograph=False)
    def draw(latent):
        inner = tf.function(lambda: [aside(), 0][1], autograph=False)
        tf.cond(tf.size(latent) > 0, inner, lambda: 0)
        noise = tf.random.normal([64], stddev=0.01)
        return tf.reshape(tf.sigmoid(latent @ model.weight + noise), [-1, 8, 8, 1])

    tf.saved_model.save(model, str(folder), signatures=draw)
    return str(folder)


@pytest.mark.parametrize("op", REACHES)
def test_an_op_that_reaches_outside_is_named_and_never_runs(tmp_path, op):
    model = saved(tmp_path / "model", lambda: REACHES[op](str(tmp_path / "touched")))
    with pytest.raises(BrokenModel, match=f"files, the network or Python: .*{op}"):
        Generator(model)
    assert not list(tmp_path.glob("touched*"))


def test_variables_noise_and_printing_are_no_reason_to_refuse(tmp_path):
    assert Generator(saved(tmp_path, lambda: tf.print("drawing"))).shape == (8, 8, 1)
