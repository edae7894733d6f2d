"""`quality`: the samples are near enough to held-out images, and of the grade that is asked for."""

from dataclasses import replace

from components.evaluator import grade, significance
from components.evaluator.case import LONGER, CannotJudge, Case, Finding
from components.evaluator.extractors.catalog import Choice
from components.evaluator.significance import NO_ALLOWANCE, RATE, Test
from components.verdict import BEYOND_NOISE, nearest_its_limit

_SHARE = 1 / 3  # of the way from real images' distance to a Gaussian's


def judge(case: Case) -> Finding:
    settings = case.settings

    def measure(count: int) -> list[Test]:
        return [near_enough(case, "quality", case.extractor, count, _SHARE, "max_fid")]

    (test,) = significance.in_rounds(case.counts(case.real.held_out, case.candidate), measure)
    parts = [test.check()]
    if settings.min_grade != grade.GRADES[0] and not test.fails:
        parts.append(grade.at_least(case, settings.min_grade))
    return Finding(nearest_its_limit(parts))


def near_enough(
    case: Case, name: str, choice: Choice, count: int, share: float, setting: str
) -> Test:
    """Returns the test that the samples' distance to held-out images is small enough.

    The margin is `share` of the way from the floor to noise, unless `setting` states a limit.
    """
    held_out, stated = case.real.held_out, getattr(case.settings, setting)
    real, floor = case.images(held_out, choice, count), case.floor(choice, count, held_out)
    own = case.distance(real, case.samples(choice, count, held_out))
    noise = case.distance(real, case.noise_images(choice, count))
    saw = (
        f"On {count:,} images, the samples' {choice.distance_name} is {own.value:.1f}. Real images "
        f"score {floor.value:.1f}, and noise with their colours scores {noise.value:.1f}."
    )
    span, error = noise.value - floor.value, own.error_against(floor)
    test = Test(
        name, own.value, floor.value, share * span, error, RATE, saw, LONGER, own.groups, stated
    )
    if stated != "auto" or test.limit < noise.value:
        return test
    # Allowing for chance would let noise pass, so only samples within the bare margin do.
    test = replace(test, rate=NO_ALLOWANCE)
    advice = f"add held-out subjects, or set gate.{setting}."
    if span <= BEYOND_NOISE * noise.error_against(floor):
        raise CannotJudge(
            f"{saw} Noise is not clearly worse than real images, so no limit can be set between "
            f"them. Check the data, {advice}"
        )
    if test.fails:
        raise CannotJudge(
            f"{saw} With {own.groups:,} held-out groups, that could be chance. Train for longer, "
            f"{advice}"
        )
    return test
