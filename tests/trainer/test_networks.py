import numpy as np
import pytest
import tensorflow as tf

from tests.support import designs, networks_of, tiny
from trainer.common.errors import InputError
from trainer.pair import verify

OWN = "tests.trainer.own_networks:"


@pytest.mark.parametrize(("network", "generation"), designs())
@pytest.mark.parametrize("shape", [(16, 16, 1), (28, 28, 1), (21, 50, 3), (256, 256, 3)])
def test_networks_fit_the_images_and_keep_examples_apart(network, generation, shape):
    networks = networks_of(tiny(network=network, generation=generation), shape, 3)
    labels = tf.constant([0, 1, 2])
    latents = tf.random.stateless_normal([3, 8], [0, 0])
    images = networks.generate(latents, labels, training=True)
    assert images.shape == (3, *shape)
    # In a batch of the same size, kernels round alike, so the first example must not move at all.
    other_latents, other_labels = latents * [[1], [-3], [5]], tf.constant([0, 2, 0])
    others = networks.generate(other_latents, other_labels, training=True)
    np.testing.assert_array_equal(others[0], images[0])
    scores = networks.score(images, labels)
    np.testing.assert_array_equal(networks.score(others, other_labels)[0], scores[0])
    assert not np.allclose(networks.score(images, labels[::-1]), scores)
    assert not np.allclose(networks.generate(latents, labels[::-1], training=True), images)


def drawing(weights):
    """The default generator at 64 px, with some weights multiplied."""
    networks = networks_of(tiny(), (64, 64, 3), 0)
    for name, factor in weights.items():
        weight = networks.weights("generator")[name]
        weight.assign(weight * factor)
    return lambda latents: networks.generate(latents, None, training=False).numpy()


LATENTS = np.random.default_rng(0).normal(size=(16, 8)).astype(np.float32)


def test_large_weights_do_not_burn_the_colours_out():
    assert np.mean(np.abs(drawing({"up0/kernel": 1000})(LATENTS)) > 0.99) < 0.05


def test_a_flat_map_gets_texture_that_does_not_repeat():
    middles = drawing({"map/kernel": 0})(LATENTS)[:, 16:48, 16:48]
    spread = middles.std((1, 2)).mean()
    assert spread > 0.05
    for period in (8, 16):
        assert (middles[:, period:] - middles[:, :-period]).std((1, 2)).mean() > spread


def test_a_walk_between_latents_has_no_jumps():
    draw = drawing({})
    assert np.abs(draw(LATENTS + 1e-4) - draw(LATENTS)).max() < 0.05


def test_the_critic_view_loses_nothing():
    networks = networks_of(tiny(), (6, 6, 1), 0)
    matrix = networks.critic_view(tf.reshape(tf.eye(36), [36, 6, 6, 1])).numpy().reshape(36, 36)
    assert np.linalg.svd(matrix, compute_uv=False).min() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("network", "replicas", "complaint"),
    [
        ("normalised_critic", 1, "score depends on the others"),
        ("normalised_generator", 2, "generated image depends on the others"),
        ("dropout", 1, "random numbers"),
        ("wrong_size", 1, r"makes \[14, 14, 3\]"),
        ("absent", 1, "cannot be imported"),
    ],
)
def test_unsound_networks_are_refused(network, replicas, complaint):
    with pytest.raises(InputError, match=complaint):
        verify(networks_of(tiny(network=OWN + network), (16, 16, 3), 0), replicas)
