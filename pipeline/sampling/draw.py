"""Draws a plan's images one batch at a time, and for `--best` keeps the best of more."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.stats
import tensorflow as tf

from components.classifier.scorer import Scorer, Scores
from components.generator import Generator, saved_models
from components.io import model_folder
from pipeline.sampling.plan import Plan
from trainer.common import progress
from trainer.export import latent_of_seed

_BATCH, _SCORED_BATCH = 128, 256


def images(model: str, plan: Plan) -> Iterator[np.ndarray]:
    """Yields the plan's images, uint8 [H, W, C], in its rows' order. `model` is a local folder."""
    frames = plan.request.frames
    drawn = _interpolations(model, plan, frames) if frames else _samples(model, plan)
    for done, image in enumerate(drawn):
        if done % _BATCH == 0:
            progress.advance("Sampling", done, plan.count)
        yield image


def _samples(model: str, plan: Plan) -> Iterator[np.ndarray]:
    generator, label = Generator(model), plan.only_label
    for start in range(0, len(plan.seeds), _BATCH):
        seeds = plan.seeds[start : start + _BATCH].tolist()
        yield from generator.images(seeds, None if label is None else [label] * len(seeds))


def _interpolations(model: str, plan: Plan, frames: int) -> Iterator[np.ndarray]:
    loaded = saved_models.load(model)
    size = model_folder.read(model, model_folder.DESCRIPTION)["latent_size"]

    def call(signature: str, label: int | None, **inputs: tf.Tensor) -> np.ndarray:
        if label is not None:
            inputs["label"] = tf.constant([label] * len(*inputs.values()), tf.int64)
        return np.array(loaded.signatures[signature](**inputs)["image"])

    for seed in plan.seeds.tolist():
        ends, label = tf.constant([seed, seed + 1], tf.int64), plan.label_of(seed)
        start, end = (latent_of_seed(one, size).numpy() for one in ends)
        walk = call("from_latent", label, latent=tf.constant(great_circle(start, end, frames)))
        walk[[0, -1]] = call("serving_default", label, seed=ends)  # to the last bit
        yield from walk


def great_circle(start: np.ndarray, end: np.ndarray, count: int) -> np.ndarray:
    """Returns latent vectors [count, size] along the arc from `start` to `end`.

    A straight line would pass through shorter vectors than training ever saw.
    """
    cosine = start @ end / np.linalg.norm(start) / np.linalg.norm(end)
    turn = np.arccos(np.clip(cosine, -1, 1)) / np.pi
    shares = np.linspace(0, 1, count)[:, None]
    weights = [share * np.sinc(share * turn) / np.sinc(turn) for share in (1 - shares, shares)]
    return np.asarray(weights[0] * start + weights[1] * end, np.float32)


def scored(model: str, plan: Plan) -> Plan:
    """Scores each class's images, and returns a plan of the best seeds with their confidences.

    `model` is a local folder. Images are drawn again to be written, so none is held.
    """
    generator, scorer, share = Generator(model), Scorer(model), plan.request.best or 1
    seeds, confidences, done = [], [], 0
    for label, wanted, step in plan.by_class():
        drawn = wanted[0] + step * np.arange(math.ceil(round(len(wanted) / share, 6)))
        parts = []
        for some in np.split(drawn, range(_SCORED_BATCH, len(drawn), _SCORED_BATCH)):
            labels = [label] * len(some)
            parts.append(scorer(generator.images(some.tolist(), labels), np.array(labels)))
            done += len(some)
            progress.advance("Scoring", min(done * share, plan.count), plan.count)
        scores = Scores(*map(np.concatenate, zip(*parts, strict=True)))
        kept = best(scores, len(wanted))
        seeds.append(drawn[kept])
        confidences.append(scores.confidence[kept])
    return plan.with_scores(np.concatenate(seeds), np.concatenate(confidences))


def best(scores: Scores, count: int) -> np.ndarray:
    """Returns the indices of the `count` best images, by confidence and realism.

    The two ranks are summed, so that neither score's scale matters.
    """
    ranks = scipy.stats.rankdata(scores.confidence) + scipy.stats.rankdata(scores.realism)
    return np.argsort(-ranks, kind="stable")[:count]
