"""A generator and its critic behind one interface, whoever built them."""

import importlib
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
import tf_keras as keras

from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape
from trainer.data import TrainingData, evenly_by_class
from trainer.networks import catalog, codes
from trainer.networks.features import Backbone, FeatureCritics, map_shape
from trainer.networks.layers import Models
from trainer.networks.spec import NetworkSpec
from trainer.recipe import Recipe

Views = list[tf.Tensor]  # of some images, one for each critic

CODES = ("prior", "encoder")  # the groups of weights that are fitted before the first step
FIXED = ("generator_fixed", "critic_fixed", *CODES)
_ENCODED_PIXELS = 2**18  # at a time


def to_unit_range(pixels: tf.Tensor) -> tf.Tensor:
    """Converts pixels from 0 to 255 into float32 from −1 to 1."""
    return tf.cast(pixels, tf.float32) / 127.5 - 1


def to_pixels(images: tf.Tensor) -> tf.Tensor:
    """Converts images from −1 to 1 into uint8 pixels, rounded and clipped."""
    return tf.cast(tf.clip_by_value(tf.round((images + 1) * 127.5), 0, 255), tf.uint8)


def _sharpen(images: tf.Tensor, amount: float) -> tf.Tensor:
    """Adds each pixel's difference from its four neighbours. It can be undone, so the data is
    still the only distribution at distance zero."""
    _, height, width, channels = images.shape

    def differences(size: int) -> np.ndarray:  # [size, size]; an edge pixel has one neighbour
        steps = np.diff(np.eye(size, dtype=np.float32), axis=0)
        return steps.T @ steps * np.float32(amount / 4)

    # Matrix products, because the gradients of shifted slices are several times slower.
    rows = tf.reshape(images, [-1, height, width * channels])
    across = np.kron(differences(width), np.eye(channels, dtype=np.float32))
    rows += tf.matmul(differences(height), rows) + tf.matmul(rows, across)
    return tf.reshape(rows, [-1, height, width, channels])


@dataclass(frozen=True)
class Networks:
    """Holds a generator, its critics, and any prior and encoder behind one interface."""

    generator: keras.Model
    critic: keras.Model
    spec: NetworkSpec
    edge_weight: float
    is_built_in: bool
    features: FeatureCritics | None = None
    prior: codes.Prior | None = None
    encoder: codes.Encoder | None = None  # only beside the feature critics

    def generate(
        self,
        latents: tf.Tensor,
        labels: tf.Tensor,
        *,
        training: bool,
        given_codes: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the generator's images, float32 [n, H, W, C] from −1 to 1.

        Their codes are drawn from the prior, unless they are given.
        """
        if self.prior:
            drawn = self.prior.draw(latents, labels) if given_codes is None else given_codes
            latents = self.prior.generator_input(latents, drawn)
        images = self.generator(self._inputs(latents, labels), training=training)
        images = tf.cast(images, tf.float32)
        return self.prior.desaturated(images) if self.prior else images

    def describe(self, pixels: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Returns the descriptors from which the encoder makes codes, for batches of images."""
        assert self.features
        views, shape = self.features.views, self.spec.image_shape

        @tf.function(input_signature=[tf.TensorSpec([None, *shape], tf.uint8)], autograph=False)
        def parts(some: tf.Tensor) -> list[tf.Tensor]:
            return codes.descriptors(images := to_unit_range(some), views(images)[-1])

        size = math.ceil(_ENCODED_PIXELS / math.prod(shape[:2]))
        found = [parts(one[at : at + size]) for one in pixels for at in range(0, len(one), size)]
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    def fit_codes(self, data: TrainingData, keep_encoder: bool) -> None:
        """Fits the prior to the training images' codes, and first the encoder unless it is kept."""
        assert self.prior and self.encoder
        labels = data.all_labels() if self.spec.classes else np.zeros(sum(data.train.counts), int)
        picks = evenly_by_class(labels, codes.fitted_images(self.spec.classes))
        chromas = []

        def batches() -> Iterator[np.ndarray]:
            for pixels, _ in data.by_shard(data.train, picks):
                chromas.append(np.ptp(pixels, axis=3).mean((1, 2)))
                yield pixels

        parts = self.describe(batches())
        if not keep_encoder:
            self.encoder.fit(parts)
        self.prior.fit(self.encoder.encode(parts).numpy(), labels[picks], np.concatenate(chromas))

    def critic_view(self, images: tf.Tensor) -> tf.Tensor:
        """Returns the images as the pixel critic sees them, sharpened by `edge_weight`.

        Distance is measured in this space, and the critic is 1-Lipschitz in it.
        """
        return _sharpen(images, self.edge_weight) if self.edge_weight else images

    def views(self, images: tf.Tensor) -> Views:
        pixels = self.critic_view(images)
        if not self.features:
            return [pixels]
        return [pixels * self.features.pixel_scale, *self.features.views(images)]

    def score(self, view: tf.Tensor, labels: tf.Tensor, critic: int = 0) -> tf.Tensor:
        """Returns one critic's scores, float32 [n]. Critic 0 is that of the pixels."""
        model = [self.critic, *(self.features.heads if self.features else ())][critic]
        scores = model(self._inputs(view, labels), training=True)
        return tf.reshape(tf.cast(scores, tf.float32), [-1])

    def scores(self, views: Views, labels: tf.Tensor) -> tf.Tensor:
        """Returns each critic's scores of its own view, float32 [critics, n]."""
        return tf.stack([self.score(view, labels, critic) for critic, view in enumerate(views)])

    def weights(self, group: str) -> dict[str, tf.Variable]:
        """Returns the trainable weights of `generator` or `critic`, by name.

        With `_fixed` after either, it returns those that are not trained, as it does for `prior`
        and `encoder`. A user's own go by position, as Keras numbers unnamed layers across the whole
        process.
        """

        def named(model: keras.layers.Layer, by_name: bool) -> dict[str, tf.Variable]:
            some = model.non_trainable_weights if group in FIXED else model.trainable_weights
            return {w.name.removesuffix(":0") if by_name else str(i): w for i, w in enumerate(some)}

        if group in CODES:
            return named(layer, by_name=True) if (layer := getattr(self, group)) else {}
        if not group.startswith("critic"):
            return named(self.generator, self.is_built_in)
        more = named(self.features, by_name=True) if self.features else {}
        return named(self.critic, self.is_built_in) | more

    def by_name(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the arrays keyed by weight name, where checkpoint format 1 has positions."""
        names = {
            f"{group}/{index}": f"{group}/{name}"
            for group in {key.partition("/")[0] for key in arrays}
            for index, name in enumerate(self.weights(group))
        }
        return {names.get(key, key): array for key, array in arrays.items()}

    def load(self, arrays: Mapping[str, np.ndarray], *, averaged: bool) -> None:
        """Sets the weights from a snapshot that `Gan.read` made."""
        for group in ("average" if averaged else "generator", "critic", *FIXED):
            for name, weight in self.weights(group).items():
                weight.assign(arrays[f"{group}/{name}"])

    def _inputs(self, first: tf.Tensor, labels: tf.Tensor) -> tf.Tensor | list[tf.Tensor]:
        return [first, tf.one_hot(labels, self.spec.classes)] if self.spec.classes else first


def find_builder(network: str, generation: int | None = None) -> Callable[[NetworkSpec], Models]:
    """Imports and returns the function that builds those networks, or raises InputError."""
    module, _, function = catalog.design(network, generation).builder.partition(":")
    if os.getcwd() not in sys.path:  # as `python -m` would, but last, so that it shadows nothing
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"train.network: {network} cannot be imported ({error}). The module must be installed, "
            "on PYTHONPATH or in the current folder."
        ) from error


def from_recipe(
    recipe: Recipe,
    shape: ImageShape,
    classes: int,
    precision: str,
    backbone: Backbone | None = None,
) -> Networks:
    """Builds a recipe's networks. Feature critics and the encoder need the `backbone`."""
    settings, policy = recipe.settings, "mixed_bfloat16" if precision == "bfloat16" else "float32"
    spec = NetworkSpec(shape, recipe.latent_size, classes, recipe.width, policy, recipe.clipping)
    builder = find_builder(settings.network, recipe.generation)
    keras.utils.set_random_seed(settings.seed)
    try:
        generator, critic = builder(spec)
        if not (isinstance(generator, keras.Model) and isinstance(critic, keras.Model)):
            raise TypeError("it must return two tf_keras models")
        is_built_in = settings.network in catalog.BUILT_IN_NETWORKS
        features = FeatureCritics(spec, backbone) if backbone else None
        networks = Networks(generator, critic, spec, recipe.edge_weight, is_built_in, features)
        if pairing := recipe.pairing:
            networks = replace(networks, prior=codes.Prior(spec, pairing, recipe.images))
        if pairing and backbone:
            last_map = map_shape(spec, backbone, len(backbone.offsets))
            networks = replace(networks, encoder=codes.Encoder(spec, pairing, last_map))
        # Subclassed models make their weights when they are first called.
        labels = tf.zeros([2], tf.int32)
        if not generator.built:
            networks.generate(tf.zeros([2, spec.latent_size]), labels, training=False)
        if not critic.built:
            networks.score(tf.zeros([2, *shape]), labels)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"train.network: {settings.network} failed to build: {error}") from error
    return networks


def verify(networks: Networks, replicas: int) -> None:
    """Refuses networks that would make the penalty wrong, or N replicas differ from one."""
    spec, labels = networks.spec, tf.zeros([4], tf.int32)
    latents = tf.random.stateless_normal([4, spec.latent_size], [0, 0])
    images = tf.random.stateless_uniform([4, *spec.image_shape], [0, 1], -1, 1)

    def generate(latents: tf.Tensor) -> tf.Tensor:
        return networks.generate(latents, labels, training=True)

    def score(images: tf.Tensor) -> tf.Tensor:
        return networks.score(images, labels)

    def first_changes(
        call: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, others: float
    ) -> bool:
        changed = tf.concat([batch[:1], batch[1:] * others], 0)
        return not np.allclose(call(batch)[0], call(changed)[0], rtol=1e-4, atol=1e-7)

    problem = ""
    if tuple(made := generate(latents).shape[1:]) != spec.image_shape:
        problem = (
            f"the generator makes {list(made)} images, and the data is {list(spec.image_shape)}"
        )
    elif score(images).shape != [4]:
        problem = "the critic must give one score per image"
    elif first_changes(generate, latents, 1) or first_changes(score, images, 1):
        problem = (
            "a network draws random numbers, so runs could not be repeated. Remove its dropout"
        )
    elif first_changes(score, images, 3) and (replicas > 1 or not spec.weight_clipping):
        problem = (
            "one image's score depends on the others in its batch. Use layer normalisation in "
            "the critic"
        )
    elif first_changes(generate, latents, 3) and replicas > 1:
        problem = (
            "one generated image depends on the others in its batch, so several replicas would "
            "not train what one does. Use layer or group normalisation, or one replica"
        )
    if problem:
        raise InputError(f"train.network: {problem}.")
