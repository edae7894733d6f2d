"""Membership attacks: do the samples tell which real images were trained on?

The simple attack guesses that an image was trained on if a sample lies near it. The calibrated one
divides that distance by the image's distance to other real images, since a typical image is near
to everything (Watson et al. 2022). It finds a leak with far fewer held-out images.
"""

from dataclasses import replace

import numpy as np

from components.evaluator.case import Case
from components.evaluator.metrics import recognition
from components.evaluator.metrics.memorization import closeness
from components.evaluator.significance import NO_ALLOWANCE, RATE, RATE_OF_A_PROOF, Test
from components.io.arrays import Described
from components.verdict import BEYOND_NOISE, Check

_LEAK = 0.05  # of the simple attack's AUC, above what a perfect generator scores
_CALIBRATED_LEAK = 0.1  # trained models score about 0.6 here when the simple attack gives 0.55
_FIX = "Add images or train less, or accept the risk with gate.max_membership_auc."


def attack(
    case: Case, samples: Described, real: Described, is_member: np.ndarray
) -> tuple[Check, dict[str, float | list[float]]]:
    """Attacks the `real` images, and returns a check with the attacks' figures.

    The simple attack's limit allows for chance, unless the calibrated one proves that there is a
    leak. A limit that the user states is the only one.
    """
    kept = _same_classes(is_member, real.read("labels"))
    is_member, groups = is_member[kept], real.read("groups")[kept]
    to_sample = case.neighbours(real, samples).read("distances")[kept, 0]
    to_others = case.neighbours(real, case.pictures, apart=True).read("distances")[kept]
    fewest = min(len(set(groups[side])) for side in (is_member, ~is_member))

    def test_of(distances: np.ndarray, rate: float) -> Test:
        lead, error = recognition.separation(is_member, -distances, groups)
        return Test("memorization", (1 + lead) / 2, 0.5, _LEAK, error / 2, rate, "", _FIX, fewest)

    simple = test_of(to_sample, RATE)
    calibrated = test_of(closeness(np.c_[to_sample, to_others]), RATE_OF_A_PROOF)
    saw = (
        "The samples may give away which images were trained on: the nearest sample tells those "
        f"from held-out images with an AUC of {simple.value:.3f}, where chance gives 0.5."
    )
    blocks_alone = False
    if not case.real.is_random_split:
        # A test folder from another day or site is farther from any model, even a perfect one.
        control = test_of(to_others[:, 0], RATE)
        if control.value > 0.5 + BEYOND_NOISE * control.error:
            simple = replace(simple, expected=control.value)
            saw += f" With these test images, even a perfect model would score {control.value:.3f}."
    elif calibrated.fails:
        simple = replace(simple, rate=NO_ALLOWANCE)
        saw += f" The calibrated attack finds a leak, with an AUC of {calibrated.value:.3f}."
        calibrated = replace(calibrated, margin=_CALIBRATED_LEAK, saw=saw)
        blocks_alone = calibrated.fails

    simple = replace(simple, saw=saw, stated=case.settings.max_membership_auc)
    check = simple.check()
    if blocks_alone and not simple.fails:
        check = calibrated.check() if simple.stated == "auto" else check.loosened_if(True)

    interval = np.clip(simple.value + np.array([-1.96, 1.96]) * simple.error, 0, 1).tolist()
    return check, {
        "membership_auc": simple.value,
        "membership_auc_interval": interval,
        "calibrated_membership_auc": calibrated.value,
    }


def _same_classes(is_member: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Places of the most members and others with one mix of classes, or all if they share none.

    A test folder may have another mix of classes, and the attack would then tell classes apart.
    """
    shared = np.intersect1d(labels[is_member], labels[~is_member])
    pairs = [
        [np.flatnonzero(side & (labels == label)) for side in (is_member, ~is_member)]
        for label in shared
    ]
    ratio = max(1, min((len(members) / len(others) for members, others in pairs), default=1))
    kept = [np.r_[own[: round(ratio * len(others))], others[: len(own)]] for own, others in pairs]
    return np.concatenate(kept) if sum(map(len, kept)) > 2 else np.arange(len(labels))
