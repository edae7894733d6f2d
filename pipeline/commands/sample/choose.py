"""Scores a plan's images, and with `--best` keeps the best of more."""

import math

import numpy as np
import scipy.stats

from components.classifier.scorer import Scorer, Scores
from components.generator import Generator
from pipeline.commands.sample.plan import Plan
from trainer.common import progress

_BATCH = 256


def scored(model: str, plan: Plan) -> Plan:
    """`model` is a local folder. Images are drawn again to be written, so none is held."""
    generator, scorer, share = Generator(model), Scorer(model), plan.request.best or 1
    seeds, confidences, done = [], [], 0
    for label, wanted, step in plan.by_class():
        drawn = wanted[0] + step * np.arange(math.ceil(round(len(wanted) / share, 6)))
        parts = []
        for some in np.split(drawn, range(_BATCH, len(drawn), _BATCH)):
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
    """Their places. By the sum of two ranks, so that neither score's scale matters."""
    ranks = scipy.stats.rankdata(scores.confidence) + scipy.stats.rankdata(scores.realism)
    return np.argsort(-ranks, kind="stable")[:count]
