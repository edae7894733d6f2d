"""Which of Fashion-MNIST's classes the coverage check misses when real images lack that class."""

from benchmarks.common import fashion, print_header, print_row
from components.evaluator.checks import samples
from components.evaluator.maths import pixels
from components.evaluator.maths.regions import Regions, mapped
from components.evaluator.scoring import PIXEL_SAMPLES
from components.settings import GateSettings
from scripts.build_sample import CLASSES


def main() -> None:
    known = pixels.describe(fashion("train")[0][:12_000])["thumbnails"]
    images, classes = fashion("t10k")
    fresh, regions = pixels.describe(images)["thumbnails"], Regions(known[mapped(10_200)])
    figures = {"real_thinnest_region": regions.thinnest(known[10_200:])}
    print_header(["missing class", "thinnest region", "limit", "coverage"])
    for number, name in enumerate(CLASSES):
        figures["thinnest_region"] = regions.thinnest(fresh[classes != number][:PIXEL_SAMPLES])
        check = samples.coverage(figures, GateSettings())
        print_row([name, f"{check.value:.2f}", f"{check.limit:.2f}", check.status])


if __name__ == "__main__":
    main()
