import weakref

import numpy as np
import pytest
import tensorflow as tf

from tests.support import AUGMENTATIONS, tiny
from tests.trainer.rig import (
    AT_REST,
    assemble,
    assert_same_moves,
    gradients,
    moves,
    small_data,
)
from trainer import recipe
from trainer.data import TrainingData
from trainer.settings import BUILT_IN_NETWORKS
from trainer.step.batches import replica_batches
from trainer.step.replica import StepMetrics

SGD = {"optimizer": "sgd", "learning_rate": 1e-4}


@pytest.mark.parametrize("every", [1, 3])
def test_a_step_is_algorithm_1(every):
    """Against the paper's algorithm written out in NumPy, with numerical gradients."""
    network = "tests.trainer.own_networks:plain"
    settings = tiny(network=network, edge_weight=0, penalty_every=every, **SGD)
    data = small_data(shape=(3, 3, 1))
    gan, stepper = assemble(settings, data)
    start = {name: array.astype(np.float64) for name, array in gan.read().items()}
    batch = next(
        replica_batches(data, gan.recipe, 0, tf.distribute.InputContext()).as_numpy_iterator()
    )

    def generate(w, z):
        hidden = np.maximum(z @ w["generator/0"] + w["generator/1"], 0)
        return np.tanh(hidden @ w["generator/2"] + w["generator/3"])

    def score(w, x):
        return np.logaddexp(0, x @ w["critic/0"] + w["critic/1"]) @ w["critic/2"] + w["critic/3"]

    def critic_loss(w):
        real, fake = batch.images[0].reshape(8, 9) / 127.5 - 1, generate(w, batch.latents[0])
        between = fake + batch.mix[0][:, None] * (real - fake)
        slopes = w["critic/2"].T / (1 + np.exp(-between @ w["critic/0"] - w["critic/1"]))
        norms = np.linalg.norm(slopes @ w["critic/0"].T, axis=1)
        norms = norms[np.argmax(batch.penalised[0]) :: every]
        return np.mean(score(w, fake) - score(w, real)) + 10 * np.mean((norms - 1) ** 2)

    def generator_loss(w):
        return -np.mean(score(w, generate(w, batch.latents[1])))

    def descend(loss, w, network):
        moved = dict(w)
        for name in (f"{network}/{i}" for i in range(4)):
            nudges = 1e-6 * np.eye(w[name].size).reshape(-1, *w[name].shape)
            rises = [loss(w | {name: w[name] + n}) - loss(w | {name: w[name] - n}) for n in nudges]
            moved[name] = w[name] - 1e-4 * np.reshape(rises, w[name].shape) / 2e-6
        return moved

    halfway = descend(critic_loss, start, "critic")
    expected = descend(generator_loss, halfway, "generator")
    gan.ema_rate.assign(0.25)
    figures = StepMetrics(*stepper.run(1)[0])
    after = gan.read()
    for i in range(4):
        expected[f"average/{i}"] = (
            0.75 * start[f"generator/{i}"] + 0.25 * expected[f"generator/{i}"]
        )
        for name in (f"critic/{i}", f"generator/{i}", f"average/{i}"):
            np.testing.assert_allclose(after[name], expected[name], rtol=0, atol=6e-8, err_msg=name)
    assert figures.critic_loss == pytest.approx(critic_loss(start), rel=1e-5)
    assert figures.generator_loss == pytest.approx(generator_loss(halfway), rel=1e-5)


def test_clipping_bounds_every_critic_weight():
    gan, stepper = assemble(tiny(constraint="weight_clipping", clip=0.02, replicas=2))
    assert (gan.recipe.optimizer, gan.recipe.critic_rate) == ("rmsprop", 5e-5)
    stepper.run(2)
    largest = max(np.abs(weight.numpy()).max() for weight in gan.networks.critic.weights)
    assert largest == pytest.approx(0.02)
    assert stepper.weight_difference() == 0


def test_bfloat16_keeps_weights_and_losses_in_float32():
    exact, rough = (moves(tiny(precision=p, **SGD), 1) for p in ("float32", "bfloat16"))
    assert rough[1].dtype == rough[0]["critic/down1/kernel"].dtype == np.float32
    assert not np.array_equal(rough[1], exact[1])
    np.testing.assert_allclose(rough[1], exact[1], rtol=0.05, atol=0.05)


def test_xla_is_the_default_on_accelerators_only():
    chosen = {d: recipe.choose(tiny(), (16, 16, 3), 100, d).xla for d in ("cpu", "gpu", "tpu")}
    assert chosen == {"cpu": False, "gpu": True, "tpu": True}


@pytest.mark.slow
@pytest.mark.parametrize("network", BUILT_IN_NETWORKS)
@pytest.mark.parametrize(("conditional", "replicas"), [(False, 1), (True, 2)])
def test_xla_gives_the_uncompiled_result(network, conditional, replicas):
    shared = {"network": network, "conditional": conditional, "augment": AUGMENTATIONS, **SGD}
    shared["width"] = 16  # the real one: pixel norm over four channels magnifies rounding
    compiled = tiny(xla=True, replicas=replicas, **shared)
    assert_same_moves(moves(tiny(**shared)), moves(compiled))


@pytest.mark.slow
def test_xla_gives_the_uncompiled_gradients_of_large_images():
    """The feature critics see these at half their size, and an odd side is padded."""
    shared = {"features": "resnet18", "width": 16, "batch_size": 4, **AT_REST}
    data = small_data(shape=(97, 128, 3))
    plain, compiled = (moves(tiny(xla=xla, **shared), data=data) for xla in (False, True))
    np.testing.assert_allclose(compiled[1], plain[1], rtol=1e-3, atol=1e-4)
    for name, gradient in gradients(plain[0]).items():
        apart = np.linalg.norm(compiled[0][name] - gradient)
        assert apart <= 0.01 * np.linalg.norm(gradient) + 1e-6, name


def test_flips_mirror_about_half_of_the_real_images():
    """A critic that is linear in its pixels has the mean real image in its gradient."""
    image = np.zeros((1, 4, 4, 1), np.uint8)
    image[:, :, 0] = 255
    own = {"network": "tests.trainer.own_networks:linear_critic", "edge_weight": 0}
    own |= {"batch_size": 400, "penalty_weight": 1e-9, **AT_REST}
    kept, flipped = (
        moves(tiny(flip=flip, **own), data=TrainingData.from_arrays(image))[0]["critic_m/0"]
        for flip in (False, True)
    )
    share = (flipped - kept).reshape(4, 4) / 2  # of the images that lost a white pixel there
    assert 0.4 < share[0, 0] < 0.6
    np.testing.assert_allclose(share, np.tile([1, 0, 0, -1], (4, 1)) * share[0, 0], atol=1e-5)


def test_the_input_is_freed_as_soon_as_the_stepper_is():
    _, stepper = assemble(tiny(replicas=2))
    stepper.run(1)
    batches = weakref.ref(stepper._batches)
    del stepper
    assert batches() is None
