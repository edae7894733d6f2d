"""The trainer under TensorFlow's real TPUStrategy, with CPUs for cores."""

import os
import subprocess

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.util import assert_that, equal_to

from components import beam_jobs
from components.settings import BeamSettings
from tests.support import AUGMENTATIONS, tiny
from tests.trainer import rig
from trainer import loop
from trainer.common.errors import InputError
from trainer.devices import strategy, tpu_host
from trainer.devices.rehearsal.bridge import Bridged, bridge
from trainer.settings import TrainSettings

CONFIGS = {
    "defaults": {},
    "conditional": {"conditional": True, "flip": True, "augment": AUGMENTATIONS},
    "clipping": {"constraint": "weight_clipping"},
}


@pytest.mark.parametrize(
    ("changes", "side"),
    [
        *(
            pytest.param(changes, 16, id=name, marks=[pytest.mark.slow] if changes else [])
            for name, changes in CONFIGS.items()
        ),
        pytest.param({"generation": 1}, 16, id="first", marks=pytest.mark.slow),
        pytest.param({"network": "residual"}, 16, id="residual", marks=pytest.mark.slow),
        pytest.param({}, 256, id="largest", marks=pytest.mark.slow),
    ],
)
def test_it_traces_and_the_bridge_leaves_nothing_to_the_host(changes, side):
    data = rig.small_data(shape=(side, side, 3))
    _, stepper = rig.assemble(TrainSettings(**changes), data, strategy.rehearsal(4))
    many_steps, comparison = (bridge(traced, 4) for traced in stepper.traces())
    assert many_steps == Bridged(
        programs=2, on_host=frozenset()
    )  # a step, and handing over its figures
    assert comparison == Bridged(programs=1, on_host=frozenset())


def test_it_moves_the_weights_as_a_plain_cpu_does():
    settings = tiny(precision="float32", features="resnet18", **CONFIGS["conditional"])
    plain, rehearsed = rig.moves(settings), rig.moves(settings, placement=strategy.rehearsal(4))
    np.testing.assert_allclose(rehearsed[1], plain[1], rtol=1e-3, atol=1e-4)
    for network in ("generator/", "critic/", "average/"):
        one, other = (
            np.concatenate([m.ravel() for name, m in moves.items() if name.startswith(network)])
            for moves, _ in (plain, rehearsed)
        )
        assert np.linalg.norm(other - one) < 0.01 * np.linalg.norm(one)


def test_a_whole_run_is_never_recorded_as_a_tpus(tmp_path, monkeypatch):
    monkeypatch.setenv(tpu_host.REHEARSAL, "2")
    record = loop.train(rig.small_data(), tiny(device="tpu"), tmp_path).record
    assert (record.start["device"], record.start["replicas"]) == ("tpu-rehearsal", 2)
    assert record.start["recipe"]["precision"] == "bfloat16"
    assert (record.end["outcome"], record.end["step"]) == ("completed", 6)
    assert record.kept("probe")[-1]["replica_weight_difference"] == 0


@pytest.mark.parametrize(
    ("workers", "variables"),
    [(2, {}), (1, {"TPU_WORKER_HOSTNAMES": "a.pod,b.pod"}), (1, {"TPU_HOST_BOUNDS": "1,2,1"})],
)
def test_a_slice_of_several_hosts_is_refused(monkeypatch, workers, variables):
    monkeypatch.setenv("TPU_WORKER_HOSTNAMES", "localhost")
    monkeypatch.setenv("TPU_HOST_BOUNDS", "1,1,1")
    tpu_host.require_one_host(1)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="has 2 hosts"):
        tpu_host.require_one_host(workers)


def test_beams_workers_do_not_inherit_libtpu(monkeypatch):
    monkeypatch.setenv("TPU_LIBRARY_PATH", "/opt/libtpu.so")
    with beam_jobs.new_pipeline(BeamSettings()) as pipeline:
        inherited = beam.Map(lambda command: subprocess.getoutput(command))
        assert_that(
            pipeline | beam.Create(["echo [$TPU_LIBRARY_PATH]"]) | inherited, equal_to(["[]"])
        )
    assert os.environ["TPU_LIBRARY_PATH"] == "/opt/libtpu.so"
