"""The gate's one rule for error, and the budget of false alarms that its checks share.

Samples fail a test when they differ from real images by more than a margin, and also by more than
chance would. Chance is measured over groups, such as patients, and never over files.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.stats

from components.verdict import Check
from trainer.settings import Auto

# How often a perfect generator may be blocked, about 2% in all. The two comparisons with the
# served model have no margin, so they get the most. A check's tests divide its share evenly.
RATE_OF_A_COMPARISON = 0.006
RATE = 0.001  # for each of eight: the other tests of those two, five other checks, and membership
RATE_OF_A_PROOF = 0.0001  # for the calibrated membership attack, whose errors have long tails
NO_ALLOWANCE = 0.5  # the rate at which a test allows nothing for chance
_FEWEST_FREEDOMS = 9  # fewer would leave no limit; the data's warnings say that groups are few
_SETTLED = 1.5  # deviations of what further images could still change


def variance(values: np.ndarray, groups: np.ndarray) -> float:
    """Returns the variance of the values' mean, where the values of one group are correlated."""
    members = np.unique(groups, return_inverse=True)[1]
    sums = np.bincount(members, values - np.mean(values))
    return float(np.square(sums).sum() / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1))


def welch_groups(variances: Sequence[float], groups: Sequence[int]) -> int:
    """Returns the effective number of groups behind a sum of such variances (Welch 1947)."""
    doubt = sum(one**2 / max(count - 1, 1) for one, count in zip(variances, groups, strict=True))
    return round(sum(variances) ** 2 / doubt) + 1 if doubt else min(groups)


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """Returns how many of these images are worth one independent image, which is at least 1."""
    alone = variance(values, np.arange(len(values)))
    return max(1.0, variance(values, groups) / alone) if alone else 1.0


@dataclass(frozen=True)
class Test:
    """A comparison of one figure of the samples with what a perfect generator would score."""

    name: str  # of its check
    value: float
    expected: float
    margin: float  # what separates an imperfect model from a broken one
    error: float  # the standard error of value − expected
    rate: float  # of false alarms
    saw: str
    fix: str
    groups: int = 10**6  # of real images, behind that error
    stated: float | Auto = "auto"  # the user's own limit
    at_least: bool = False  # a low value is the bad one

    @property
    def noise(self) -> float:
        """Returns the difference that chance exceeds at this test's false alarm rate."""
        freedoms = max(self.groups - 1, _FEWEST_FREEDOMS)
        return float(scipy.stats.t.isf(self.rate, freedoms) * self.error)

    def _worse(self, figure: float) -> float:
        return self.expected - figure if self.at_least else figure - self.expected

    def _allowed(self, noise: float) -> float:
        return max(self.margin, noise) if self.stated == "auto" else self._worse(self.stated)

    @property
    def limit(self) -> float:
        allowed = self._allowed(self.noise)
        automatic = self.expected - allowed if self.at_least else self.expected + allowed
        return automatic if self.stated == "auto" else self.stated

    @property
    def fails(self) -> bool:
        return not self._worse(self.value) <= self._allowed(self.noise)

    def is_settled(self, share: float) -> bool:
        """Returns whether the result would hardly change after this share of the images."""
        doubt, worse = _SETTLED * self.error * math.sqrt(1 - share), self._worse(self.value)
        at_the_end = self._allowed(self.noise * math.sqrt(share))
        return not at_the_end - doubt <= worse <= self._allowed(self.noise) + doubt

    def check(self, warned_from: float = 0.8) -> Check:
        """Returns the test's result as a Check.

        It is near its limit within one error of it, or past `warned_from` of the way there.
        """
        allowed, worse = self._allowed(self.noise), self._worse(self.value)
        is_near = abs(worse - allowed) < self.error or warned_from * allowed < worse <= allowed
        made = Check.judged(
            self.name, self.value, self.limit, not self.fails, is_near, self.saw, self.fix
        )
        return made.loosened_if(allowed > max(self.margin, self.noise))


def in_rounds(counts: Sequence[int], measure: Callable[[int], list[Test]]) -> list[Test]:
    """Measures at each count in turn, and returns the first tests that are decided, or the last."""
    for count in counts:
        tests, share = measure(count), count / counts[-1]
        if is_decided(tests, share):
            break
    return tests


def is_decided(tests: Iterable[Test], share: float) -> bool:
    """Returns whether all the tests are settled, or one has clearly failed."""
    states = [(test.is_settled(share), test.fails) for test in tests]
    return (True, True) in states or all(settled for settled, _ in states)
