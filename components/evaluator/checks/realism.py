"""`realism`: few samples are junk or blurred, and their colours are the data's."""

import numpy as np

from components.evaluator import significance
from components.evaluator.case import LONGER, CannotJudge, Case, Finding
from components.evaluator.metrics import pixels
from components.evaluator.significance import RATE, Test
from components.io.arrays import Described
from components.settings import GateSettings
from components.verdict import nearest_its_limit

# What each may exceed held-out images' share by, with its setting, and what to say.
_PARTS = {
    "junk": (
        0.04,
        "max_junk",
        "samples look like nothing in the data",
        f"Look at the samples, and try a lower train.learning_rate. {LONGER}",
    ),
    "blurred": (
        0.3,
        "max_blurred",
        "samples have less detail than nearly all real images",
        f"Against blur, raise train.edge_weight. {LONGER}",
    ),
    "color_shift": (
        0.08,
        "max_color_shift",
        "the pixels have colours that the data lacks or has less of",
        f"Check the order and range of the channels. {LONGER}",
    ),
}


def judge(case: Case) -> Finding:
    training, samples = case.images(case.real.training, "pixels"), case.pixel_samples
    # No more than there are samples, since a palette's distance grows as a set gets smaller.
    held_out = case.images(case.real.held_out, "pixels", len(samples))
    distances = [
        case.neighbours(one, case.pictures, apart=one is held_out).read("distances")[:, -1]
        for one in (samples, held_out)
    ]
    contrast, detail = map(training.read, ("contrast", "detail"))
    palette = np.sum([one.sum(0, np.float64) for one in training.parts("palettes")], 0) / len(
        training
    )

    def parts(images: Described, distance: np.ndarray) -> dict[str, np.ndarray]:
        """Each image's part in each figure, which is their mean."""
        junk = pixels.far(distance, distances[1]) | pixels.flat(images.read("contrast"), contrast)
        colours = images.read("palettes") - palette
        return {
            "junk": junk | pixels.grainy(images.read("detail"), detail),
            "blurred": pixels.blurred(images.read("detail"), detail),
            # The share of pixels that would have to change colour to match the data's palette.
            "color_shift": colours @ np.sign(colours.mean(0)) / 2,
        }

    own, real = parts(samples, distances[0]), parts(held_out, distances[1])
    groups = samples.read("groups"), held_out.read("groups")
    tests = {name: compare(name, own[name], real[name], groups, case.settings) for name in _PARTS}
    figures = {name: test.value for name, test in tests.items()}
    figures |= {f"real_{name}": test.expected for name, test in tests.items()}
    return Finding(nearest_its_limit([test.check() for test in tests.values()]), figures)


def compare(
    name: str,
    own: np.ndarray,
    real: np.ndarray,
    groups: tuple[np.ndarray, np.ndarray],
    settings: GateSettings,
) -> Test:
    """Returns the test of one realism figure, from per-image values of samples and real images."""
    margin, setting, what, fix = _PARTS[name]
    value, expected, stated = float(own.mean()), float(real.mean()), getattr(settings, setting)
    ours, theirs = map(significance.variance, (own.astype(float), real.astype(float)), groups)
    saw = f"{value:.1%} of {what}, against {expected:.1%} for held-out images."
    error, rate = np.sqrt(ours + theirs), RATE / len(_PARTS)
    count = significance.welch_groups((ours, theirs), [len(set(one)) for one in groups])
    test = Test("realism", value, expected, margin, error, rate, saw, fix, count, stated)
    if stated == "auto" and expected + margin >= 1:
        raise CannotJudge(
            f"{saw} That leaves no limit that a model could miss. Check that the held-out images "
            "are of the same kind as the training images."
        )
    return test
