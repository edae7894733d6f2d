"""Cases whose images are made-up features, for a network that passes them on."""

import itertools

import numpy as np

from benchmarks.gate_errors import InProcess
from components.evaluator import feature_cache
from components.evaluator.case import Case
from components.evaluator.extractors import catalog, extractor
from components.evaluator.extractors.catalog import Choice
from components.evaluator.reference import Collection, Reference
from components.ingest.index import Row
from components.io import image_records
from components.settings import BeamSettings, GateSettings
from components.transform.dataset import Dataset

LEVELS = 16  # for one unit of a feature


class MadeUp:
    def __init__(self, folder, monkeypatch):
        self.folder, self.count, self.networks = str(folder), itertools.count(), []
        second, first = (Choice(name, None, "", "float32") for name in ("dinov2_84", "resnet18"))
        monkeypatch.setattr(catalog, "dinov2", lambda: second)
        monkeypatch.setattr(catalog, "settle", lambda settings: first)
        monkeypatch.setattr(extractor, "load", self.network)

    def images(self, images, labels=None, groups=None):
        chunk, rows = f"{next(self.count)}.tfrecord", []
        image_records.write(f"{self.folder}/{chunk}", map(image_records.ImageRecord, images))
        for n, image in enumerate(images):
            key = feature_cache.key(image).hex()
            label = None if labels is None else str(labels[n])
            group = "" if groups is None else feature_cache.key(np.array(groups[n])).hex()
            rows.append(Row(f"{n}.png", label, "", False, chunk, n, key, group=group))
        return Collection(Dataset(self.folder, images.shape[1:], "", "", rows), rows)

    def features(self, features, labels=None, groups=None):
        pixels = np.rint(128 + LEVELS * features).clip(0, 255).astype(np.uint8)
        return self.images(pixels.reshape(len(pixels), -1, 4, 1), labels, groups)

    def case(self, candidate, training, held_out, baseline=None, **settings):
        workers = InProcess(BeamSettings(), f"{self.folder}/{next(self.count)}", None)
        real = Reference(training, held_out)
        return Case(candidate, real, GateSettings(**settings), workers, baseline)

    def network(self, choice):
        self.networks.append(choice.name)
        return lambda images: (np.float32(images).reshape(len(images), -1) - 128) / LEVELS
