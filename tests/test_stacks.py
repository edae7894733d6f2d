"""The other builds of TensorFlow, each in its own environment under .tools."""

import json
import os
import subprocess

import numpy as np
import pytest

from tests.support import ROOT, noise, require_tool, write_images

pytestmark = pytest.mark.slow

# What TensorFlow calls before it will use a GPU. It gives an absl::Status, which is one word.
OPEN_CUDA = """
import ctypes, pathlib, sys
import tensorflow as tf
from trainer.devices import gpu_host
if sys.argv[1] == "ours":
    gpu_host.load_cusolver()
library = ctypes.CDLL(pathlib.Path(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2"))
status = ctypes.c_uint64()
library._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.byref(status))
print(status.value <= 1)
"""
EXPORT = """
import sys
from trainer import pair, recipe
from trainer.export import export
from trainer.settings import TrainSettings
plan = recipe.choose(TrainSettings(features="none"), (48, 48, 3), 0, "cpu")
export(pair.from_recipe(plan, (48, 48, 3), 2, "float32"), "ab", sys.argv[1])
"""
DRAW = """
import sys
import tensorflow as tf
signatures = tf.saved_model.load(sys.argv[1]).signatures
inputs = {"seed": tf.constant([0, 9], tf.int64), "label": tf.constant([1, 0], tf.int64)}
signatures["png"](**inputs)
print(signatures["serving_default"](**inputs)["image"].numpy().tolist())
"""
KERNELS = """
import tensorflow as tf
from trainer.devices import strategy
from trainer.tpu_check import kernels
tpu = strategy.rehearsal(2).strategy
for step in (tf.exp, lambda x: tf.strings.to_number(tf.as_string(x))):
    def run():
        return tpu.run(step, (tf.ones(2),))
    traced = tf.function(run, autograph=False).get_concrete_function()
    print(sorted(kernels.missing(traced)))
"""


def python(stack, *arguments, cwd=ROOT):
    require_tool(stack, "installed")
    done = subprocess.run(
        [ROOT / ".tools" / stack / "bin/python", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT), "LD_LIBRARY_PATH": ""},
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done.stdout.strip()


@pytest.mark.parametrize("stack", ["older", "newer"])
def test_tensorflow_can_open_every_cuda_library(stack):
    assert python(stack, "-c", OPEN_CUDA, "ours") == "True"


def test_the_newer_one_cannot_without_our_help():
    assert python("newer", "-c", OPEN_CUDA, "plain") == "False"


def test_the_older_stack_serves_the_newer_ones_model(tmp_path):
    python("newer", "-c", EXPORT, tmp_path)
    older, newer = (json.loads(python(one, "-c", DRAW, tmp_path)) for one in ("older", "newer"))
    assert np.std(newer) > 5
    assert np.abs(np.subtract(older, newer)).max() <= 1


def test_the_default_step_has_its_kernels_in_the_tpus_wheel(tmp_path):
    images = write_images(tmp_path / "images", noise(30, (32, 32, 3)), "ab" * 15)
    command = "-m", "wgan", "tpu-check", images, "--set=train.conditional=true", "--json"
    found = json.loads(python("tpu", *command, cwd=tmp_path))
    assert list(found["parts"].values()) == ["passed"] * 3 + ["not_run"] * 2
    assert (found["passed"], found["compiles"]) == (True, None)


def test_an_op_without_a_kernel_is_named():
    assert python("tpu", "-c", KERNELS).splitlines() == ["[]", "['AsString', 'StringToNumber']"]
