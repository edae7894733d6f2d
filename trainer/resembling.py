"""Draws new images near given ones, from the encoder and the generator in a checkpoint."""

import numpy as np
import tensorflow as tf

from trainer import pair, recipe
from trainer.data import TrainingData
from trainer.export import latent_of_seed
from trainer.loop.checkpoints import Checkpoint
from trainer.networks import features
from trainer.settings import TrainSettings


class Resembler:
    """Holds a trained run's averaged generator and its encoder. The run must have had codes."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.position
        shape, classes = tuple(state.events[0]["image_shape"]), len(state.identity["labels"])
        settings = TrainSettings(network=state.identity["train.network"])
        plan = recipe.as_chosen(state.chosen, settings, shape, 0, "cpu", state.generation)
        assert plan.backbone
        # The checkpoint replaces what is measured on these.
        blank = TrainingData.from_arrays(np.zeros((1, *shape), np.uint8))
        backbone = features.measured_on(blank, plan.backbone)
        self._networks = pair.from_recipe(plan, shape, classes, "float32", backbone)
        self._networks.load(checkpoint.arrays, averaged=True)
        assert self._networks.encoder
        self._encoder = self._networks.encoder

    def codes(self, images: np.ndarray) -> np.ndarray:
        """Returns the codes [n, K] of images, uint8 [n, H, W, C]."""
        return np.asarray(self._encoder.encode(self._networks.describe([images])))

    def images(self, codes: np.ndarray, labels: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Returns an image near each code, uint8 [n, H, W, C], which its seed varies."""
        size = self._networks.spec.latent_size
        latents = tf.stack([latent_of_seed(seed, size) for seed in tf.constant(seeds, tf.int64)])
        near = self._encoder.jittered(tf.constant(codes), latents)
        drawn = self._networks.generate(latents, labels, training=False, given_codes=near)
        return np.asarray(pair.to_pixels(drawn))
