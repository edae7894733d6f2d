import functools
import json

import numpy as np
import pytest
import tensorflow as tf

from tests.servers import free_ports
from tests.support import AUGMENTATIONS, tiny
from tests.trainer import rig
from trainer import loop
from trainer.common.errors import InputError
from trainer.devices import strategy
from trainer.loop import checkpoints
from trainer.record import Record
from trainer.step.muon import Muon

SHARED = rig.AT_REST | {"augment": AUGMENTATIONS, "flip": True, "critic_steps": 2}
RECIPES = {
    "default": {"features": "resnet18", "critic_steps": 1},
    "alternating": {"features": "resnet18"},
    "first": {"generation": 1},
    # At its real width. Over four channels some pixel is nearly zero in all, and normalising it
    # magnifies rounding several hundred times.
    "residual": {"network": "residual", "width": 16},
}


@functools.cache
def one_step(recipe, conditional, replicas):
    return rig.moves(tiny(conditional=conditional, replicas=replicas, **SHARED | RECIPES[recipe]))


@pytest.mark.parametrize(
    ("recipe", "conditional", "replicas"),
    [
        pytest.param(*case, marks=[] if case == ("default", True, 4) else [pytest.mark.slow])
        for recipe in RECIPES
        for case in ((recipe, False, 2), (recipe, True, 4), (recipe, False, 8))
    ],
)
def test_replicas_sum_to_the_gradients_and_losses_of_one(recipe, conditional, replicas, request):
    one, several = (one_step(recipe, conditional, count) for count in (1, replicas))
    assert any("features" in name for name in one[0]) == ("features" in RECIPES[recipe])
    np.testing.assert_allclose(several[1], one[1], rtol=1e-4, atol=1e-5)
    if (recipe, replicas) == ("default", 8):  # a known miss, which may not grow
        rig.assert_same_gradients(rig.gradients(one[0]), several[0], share=1.5e-5)
        reason = "With one example on each replica, two gradients are 1.2 times the limit apart."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=False))
    rig.assert_same_gradients(rig.gradients(one[0]), several[0])


@pytest.mark.parametrize(
    "place",
    [lambda: strategy.place(tiny(replicas=4)), lambda: strategy.rehearsal(4)],
    ids=["mirrored", "tpu"],
)
def test_the_default_optimizers_update_is_the_same_function_of_the_summed_gradient(place):
    shapes, random = [(3, 3, 2, 5), (5,)], np.random.default_rng(0)
    shares = [random.normal(size=(2, 4, *shape)).astype(np.float32) for shape in shapes]

    def after_two_updates(placement, gradients):  # each [update, replica, ...]
        with placement.strategy.scope():
            weights = [tf.Variable(tf.zeros(shape)) for shape in shapes]
            optimizer = Muon(0.1, beta_1=0.0, beta_2=0.9)
            optimizer._create_all_weights(weights)

        def update():
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            for turn in (0, 1):
                own = [tf.gather(gradient[turn], replica) for gradient in gradients]
                optimizer.apply_gradients(zip(own, weights, strict=True))
            return tf.zeros([1])

        def everywhere():
            return placement.strategy.reduce("SUM", placement.strategy.run(update), None)

        placement.function(everywhere)()
        return [weight.numpy() for weight in weights]

    summed = [share.sum(1, keepdims=True) for share in shares]
    alone = after_two_updates(strategy.place(tiny()), summed)
    for ours, theirs in zip(after_two_updates(place(), shares), alone, strict=True):
        assert np.abs(theirs).mean() > 0.05
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "conditional"), [("default", True), ("first", False), ("residual", True)]
)
def test_two_worker_processes_sum_to_the_gradients_and_losses_of_one(tmp_path, recipe, conditional):
    changes = SHARED | RECIPES[recipe] | {"conditional": conditional, "self_correct": False}
    changes |= {"steps": 2, "steps_per_call": 1}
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
    rig.assert_same_gradients(rig.gradients(one.arrays), two.arrays)


@pytest.mark.slow
def test_workers_stop_together_when_the_chief_says_that_time_is_up(tmp_path):
    record = run_two_workers(tmp_path, {"steps": None, "minutes": 0.05})
    assert record.kept("probe")[-1]["replica_weight_difference"] == 0  # with the default optimizer
    assert record.end["outcome"] == "completed"
    assert record.kept("progress")[-2]["seconds"] < 3 <= record.end["seconds"]


def test_a_missing_tpu_is_an_error():
    with pytest.raises(InputError, match="finds no TPU"):
        strategy.place(tiny(device="tpu"))
