"""What `wgan utility` gives."""

from typing import Literal

from components.ingest.sources.base import some_of
from components.results import Result, Shown
from trainer.common.progress import escape_controls

Answer = Literal["helps", "no_difference", "hurts"]
ARMS = {
    "real": "real images",
    "oversampled": "real, oversampled and flipped",
    "with_samples": "real and samples",
    "samples_only": "samples only",
}


class Estimate(Result):
    """An accuracy or a gain, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def text(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"

    @property
    def points(self) -> str:
        return f"{100 * self.value:+.1f} ({100 * self.low:+.1f} to {100 * self.high:+.1f})"


class ClassUtility(Result):
    """The samples' effect on one class. Without test images, it has no verdict, gain or arms."""

    training: int  # these three count images
    samples: int
    held_out: int
    verdict: Answer | None
    gain: Estimate | None
    arms: dict[str, Estimate]


class Utility(Shown):
    """The result of `wgan utility`: whether adding samples helps a classifier, and by how much."""

    verdict: Answer
    gain: Estimate  # of `with_samples` over the better real-only arm
    compared_with: str  # that arm
    arms: dict[str, Estimate]  # balanced accuracies
    by_class: dict[str, ClassUtility]
    chance: float  # the balanced accuracy of always giving one answer
    majority: float  # the plain accuracy of always answering the commonest class
    mix: float  # the share of samples in the batches of `with_samples`
    oversampled: bool  # whether that arm oversamples and flips
    warnings: list[str]
    report: str

    @property
    def headline(self) -> str:
        lost = [name for name, one in self.by_class.items() if one.verdict == "hurts"]
        answer = {"helps": "help", "no_difference": "make no clear difference", "hurts": "hurt"}
        return (
            f"The samples {answer[self.verdict]}: {self.gain.points} points of balanced accuracy, "
            f'against "{ARMS[self.compared_with]}".'
        ) + f" Classes that clearly lost: {escape_controls(some_of(lost, 5))}." * bool(lost)

    @property
    def advice(self) -> str:
        how = "with" if self.oversampled else "without"
        mix = f"{self.mix:.0%} samples in each class that has some, {how} oversampling and flips"
        if self.verdict == "helps":
            return f"Train on {mix}. That mix was chosen on a part of the training images."
        return f"Train on real images alone. The mix that was tried is {mix}."

    @property
    def baselines(self) -> str:
        return (
            f"Always answering the commonest class has a balanced accuracy of {self.chance:.1%}, "
            f"and is right for {self.majority:.1%} of the test images."
        )

    @property
    def titled_arms(self) -> dict[str, Estimate]:
        return {ARMS[arm]: accuracy for arm, accuracy in self.arms.items()}

    def __repr__(self) -> str:
        return f"<Utility: {self.headline}>"

    __str__ = __repr__
