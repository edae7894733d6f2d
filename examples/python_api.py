"""Trains a generator from Python, and measures its samples. docs/api.md explains each step.

python examples/python_api.py [DATA_OR_CONFIG]
"""

import sys

import wgan
from pipeline.sample import ARCHIVE

DEMO = {
    "name": "fashion-mnist",
    "data": {"path": ARCHIVE},
    "train": {"steps": 2000},
    "gate": {"extractor": "resnet18", "samples": 1000},
}

result = wgan.run(sys.argv[1] if sys.argv[1:] else DEMO)
print(result.headline, result.report)
for warning in result.warnings:
    print("Warning:", warning)
if not result.blessed:
    sys.exit("\n".join(f"{check.name}: {check.message}" for check in result.failed))

name = result.config["name"]
samples = wgan.sample(n=200, name=name)
print(f"Version {wgan.status(name=name).served_version} drew {samples.pixels.shape} pixels.")

score = wgan.score(result.config, samples.pixels)
print(f"Distance to the real images: {score.metrics.frechet:.1f}")
