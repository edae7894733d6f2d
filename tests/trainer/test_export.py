import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.support import networks_of, tiny
from tests.trainer.rig import small_data
from trainer import loop
from trainer.loop import checkpoints


def averaged_networks(folder, settings, classes):
    networks = networks_of(settings, (16, 16, 3), classes)
    networks.load(checkpoints.load(str(folder / checkpoints.LATEST)).arrays, averaged=True)
    return networks


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("run"), tiny(conditional=True, steps=40)
    model = tf.saved_model.load(loop.train(small_data(), settings, folder).model)
    return model, averaged_networks(folder, settings, 3)


def draw(model, seeds, labels, signature="serving_default"):
    feed = {"seed": tf.constant(seeds, tf.int64), "label": tf.constant(labels, tf.int64)}
    return model.signatures[signature](**feed)


def test_a_seed_gives_the_same_image_whatever_else_is_in_the_batch(trained):
    seeds = [7, -3, 2**62, *range(100, 160)]
    together = draw(trained[0], seeds, [1] * len(seeds))["image"].numpy()
    assert (together.dtype, together.shape) == (np.uint8, (63, 16, 16, 3))
    assert len(np.unique(together, axis=0)) == 63
    for seed, image in zip(seeds, together, strict=True):
        np.testing.assert_array_equal(draw(trained[0], [seed], [1])["image"][0], image)


def test_tensorflow_can_optimise_a_conditional_generator(trained, capfd):
    tf.function(trained[1].generate)(tf.zeros([2, 8]), tf.constant([0, 1]), training=False)
    assert "failed" not in capfd.readouterr().err


def test_png_holds_the_same_image(trained):
    (png,) = draw(trained[0], [5], [2], "png")["png_bytes"].numpy()
    np.testing.assert_array_equal(
        Image.open(io.BytesIO(png)), draw(trained[0], [5], [2])["image"][0]
    )


def test_it_serves_the_averaged_generator(trained):
    model, networks = trained
    latents, labels = tf.random.stateless_normal([3, 8], [1, 2]), tf.constant([0, 1, 2], tf.int64)
    served = model.signatures["from_latent"](latent=latents, label=labels)["image"]
    expected = (networks.generate(latents, labels, training=False) + 1) * 127.5
    np.testing.assert_allclose(served, expected, atol=0.501)


@pytest.mark.parametrize("labels", [[3], [-1], [0, 0]])
def test_a_wrong_label_is_an_error(trained, labels):
    with pytest.raises(tf.errors.InvalidArgumentError, match="label"):
        draw(trained[0], [0], labels)


def test_batch_statistics_are_those_of_the_averaged_generator(tmp_path):
    settings = tiny(network="tests.trainer.own_networks:normalised_generator", learning_rate=0.02)
    model = tf.saved_model.load(loop.train(small_data(), settings, tmp_path).model)
    latents = tf.random.stateless_normal([20_000, 8], [3, 4])
    in_a_large_batch = averaged_networks(tmp_path, settings, 0).generate(
        latents, None, training=True
    )
    alone = model.signatures["from_latent"](latent=latents[:1])["image"].numpy()
    assert np.abs(alone - (in_a_large_batch[:1] + 1) * 127.5).mean() < 1
