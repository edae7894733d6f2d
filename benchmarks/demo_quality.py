"""The ResNet-18 Fréchet distance from a model to Fashion-MNIST's test set, at 2,000 samples.

python -m benchmarks.demo_quality wgan-work/serving/fashion-mnist/1
"""

import sys

from benchmarks.common import fashion
from components.evaluator.extractors import catalog, extractor
from components.evaluator.maths import frechet
from components.generator import Generator
from components.settings import GateSettings

SAMPLES = 2_000


def main(model: str) -> None:
    features = extractor.load(catalog.settle(GateSettings(extractor="resnet18")))
    sets = fashion("t10k")[0][:SAMPLES], Generator(model).images(range(SAMPLES))
    print(f"{frechet.distance(*(frechet.Moments.of(features(images)) for images in sets)):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
