import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

from components.io import image_records
from components.io.image_records import ImageRecord
from tests.support import noise, tiny
from tests.trainer.rig import small_data
from trainer import recipe
from trainer.data import RecordImages, TrainingData
from trainer.step.batches import replica_batches


def batches(data, count, first_step=0, replicas=1, **changes):
    plan = recipe.choose(tiny(**changes), data.train.shape, sum(data.train.counts), "cpu")
    context = tf.distribute.InputContext(num_replicas_in_sync=replicas)
    return list(replica_batches(data, plan, first_step, context).take(count).as_numpy_iterator())


@pytest.fixture
def numbered_shards(tmp_path):
    """Image i is filled with the value i, and labelled even or odd."""
    paths = [str(tmp_path / f"{shard}.tfrecord") for shard in range(8)]
    for shard, path in enumerate(paths):
        numbers = range(10 * shard, 10 * shard + 10)
        records = (
            ImageRecord(np.full((8, 8, 1), i, np.uint8), ("even", "odd")[i % 2]) for i in numbers
        )
        image_records.write(path, records)
    return TrainingData(RecordImages(paths, [10] * 8, (8, 8, 1)), None, "", ("odd", "even"))


def test_the_mixing_coefficient_is_uniform_and_one_per_example():
    (batch,) = batches(small_data(), 1, batch_size=1024, critic_steps=2)
    assert batch.mix.shape == (2, 1024)
    assert scipy.stats.kstest(batch.mix.ravel(), "uniform").pvalue > 0.01


@pytest.mark.parametrize(("batch_size", "every"), [(8, 4), (10, 4), (2, 4), (8, 1)])
def test_the_penalty_is_a_fair_mean_over_every_kth_example(batch_size, every):
    drawn = batches(small_data(), 40, batch_size=batch_size, penalty_every=every, critic_steps=10)
    weights = np.concatenate([batch.penalised for batch in drawn])
    np.testing.assert_allclose(weights.mean(1), 1, rtol=1e-6)
    np.testing.assert_allclose(weights.mean(0), 1, atol=0.4)
    assert all(set(np.diff(np.flatnonzero(row))) <= {every} for row in weights)


def test_every_example_has_its_own_noise():
    latents = np.stack([b.latents for b in batches(small_data(), 12, replicas=4, critic_steps=2)])
    rows = latents.reshape(-1, 8)
    assert len(np.unique(rows, axis=0)) == len(rows) == 3 * 3 * 8


def test_replicas_share_out_the_global_batch():
    (whole,) = batches(small_data(), 1, flip=True)
    for name, *shares in zip(
        whole._fields, *batches(small_data(), 4, replicas=4, flip=True), strict=True
    ):
        np.testing.assert_array_equal(np.concatenate(shares, 1), getattr(whole, name))


@pytest.mark.parametrize("count", [3, 13])
def test_batches_are_always_full(count):
    data = TrainingData.from_arrays(noise(count))
    assert {batch.images.shape for batch in batches(data, 12, replicas=2)} == {(1, 4, 16, 16, 3)}


def test_streaming_holds_a_few_shards_at_a_time_and_sees_every_image(numbered_shards):
    streamed = batches(numbered_shards, 200, memory_mb=20 * 64 / 2**20)
    numbers = np.stack([batch.images[0, :, 0, 0, 0] for batch in streamed])
    assert max(len(set(row // 10)) for row in numbers) == 2
    assert set(numbers.ravel()) == set(range(80))
    np.testing.assert_array_equal([batch.labels[0] for batch in streamed], 1 - numbers % 2)


@pytest.mark.parametrize("memory_mb", [1024, 20 * 64 / 2**20], ids=["in memory", "streamed"])
def test_the_step_number_is_the_whole_position(numbered_shards, memory_mb):
    unbroken = batches(numbered_shards, 20, memory_mb=memory_mb)
    resumed = batches(numbered_shards, 13, first_step=7, memory_mb=memory_mb)
    np.testing.assert_equal(resumed, unbroken[7:])


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_draws_a_class_by_a_power_of_its_size(balance, share):
    numbers = np.arange(100, dtype=np.uint8)
    data = TrainingData.from_arrays(np.tile(numbers[:, None, None], (1, 8, 8)), numbers // 90)
    how = {"batch_size": 4096, "conditional": True, "balance": balance}
    (batch,) = batches(data, 1, **how)
    drawn = batch.images[0, :, 0, 0, 0]
    assert np.array_equal(batch.labels[0], drawn // 90)
    assert (batch.labels.mean(), len(set(drawn))) == (pytest.approx(share, abs=0.02), 100)
    halves = batches(data, 2, replicas=2, **how)
    assert np.array_equal(np.concatenate([half.images for half in halves], 1), batch.images)
