import functools
import json

import numpy as np
import pytest

from tests.servers import free_ports
from tests.support import tiny
from tests.trainer import rig
from trainer import loop
from trainer.devices import strategy
from trainer.errors import InputError
from trainer.loop import checkpoints
from trainer.record import Record
from trainer.settings import BUILT_IN_NETWORKS

# SGD, because Adam would hide a gradient of the wrong scale.
SHARED = {
    "optimizer": "sgd",
    "learning_rate": 1e-4,
    "augment": True,
    "flip": True,
    "critic_steps": 2,
}


@functools.cache
def moves(network, conditional, replicas, seed):
    return rig.moves(
        tiny(network=network, conditional=conditional, replicas=replicas, seed=seed, **SHARED)
    )


@pytest.mark.parametrize(
    ("network", "conditional", "replicas"),
    [
        pytest.param(*case, marks=[] if case == ("convolutional", True, 4) else [pytest.mark.slow])
        for network in BUILT_IN_NETWORKS
        for conditional in (False, True)
        for case in ((network, conditional, replicas) for replicas in (2, 4, 8))
    ],
)
def test_replicas_train_and_log_what_one_does(network, conditional, replicas):
    def compare(seed):
        rig.assert_same_moves(
            *(moves(network, conditional, count, seed) for count in (1, replicas))
        )

    rig.holds_for_one_of_two_seeds(compare)


def test_a_replica_that_drifts_is_seen(tmp_path):
    def nudge_second_replica(event, gan):
        if event["event"] == "progress" and event["step"] == 6:
            copy = gan.networks.critic.weights[0].values[1]
            copy.assign(copy + 0.125)

    result = loop.train(rig.small_data(), tiny(replicas=2), tmp_path, observer=nudge_second_replica)
    assert result.record.kept("probe")[-1]["replica_weight_difference"] == pytest.approx(0.125)
    first, second = result.record.kept("progress")[0]["replica_losses"]
    assert first != second


def run_two_workers(folder, changes):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(2)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": index}} for index in (0, 1)]
    workers = [rig.start_process(folder, changes, TF_CONFIG=json.dumps(task)) for task in tasks]
    try:
        for worker in workers:
            rig.finish(worker)
    finally:
        for worker in workers:
            worker.kill()
    return Record.decode((folder / "record.jsonl").read_bytes())


@pytest.mark.parametrize(
    ("network", "conditional"),
    [
        ("convolutional", False),
        pytest.param("convolutional", True, marks=pytest.mark.slow),
        pytest.param("residual", False, marks=pytest.mark.slow),
        pytest.param("residual", True, marks=pytest.mark.slow),
    ],
)
def test_two_worker_processes_train_what_one_does(tmp_path, network, conditional):
    changes = SHARED | {"network": network, "conditional": conditional, "self_correct": False}
    changes |= {"steps": 2, "steps_per_call": 1}
    rig.holds_for_one_of_two_seeds(
        lambda seed: compare_two_workers_with_one(tmp_path / str(seed), changes | {"seed": seed})
    )


def compare_two_workers_with_one(tmp_path, changes):
    record = run_two_workers(tmp_path / "two", changes)
    alone = loop.train(rig.small_data(), tiny(**changes), tmp_path / "one").record
    assert record.start["replicas"] == 2
    assert record.kept("probe")[-1]["replica_weight_difference"] == 0
    for ours, theirs in zip(alone.kept("progress"), record.kept("progress"), strict=True):
        for name in ("critic_loss", "generator_loss", "penalty"):
            assert theirs[name] == pytest.approx(ours[name], rel=1e-4, abs=1e-5)
    one, two = (
        checkpoints.load(str(tmp_path / run / checkpoints.LATEST)) for run in ("one", "two")
    )
    for name, array in one.arrays.items():
        np.testing.assert_allclose(two.arrays[name], array, rtol=0, atol=2e-7, err_msg=name)


@pytest.mark.slow
def test_workers_stop_together_when_the_chief_says_that_time_is_up(tmp_path):
    record = run_two_workers(tmp_path, {"steps": None, "minutes": 0.05})
    assert record.kept("probe")[-1]["replica_weight_difference"] == 0  # with the default optimizer
    assert record.end["outcome"] == "completed"
    assert record.kept("progress")[-2]["seconds"] < 3 <= record.end["seconds"]


def test_a_missing_tpu_is_an_error():
    with pytest.raises(InputError, match="finds no TPU"):
        strategy.place(tiny(device="tpu"))
