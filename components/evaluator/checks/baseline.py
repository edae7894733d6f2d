"""`baseline`: the model is no worse than the served one, overall or in any class."""

from dataclasses import replace

import numpy as np

from components.evaluator import classes, significance
from components.evaluator.case import LONGER, CannotJudge, Case, Finding, NotRun
from components.evaluator.extractors.catalog import Choice
from components.evaluator.significance import RATE, RATE_OF_A_COMPARISON, Test
from components.io import model_folder
from components.served_model.snapshot import Served
from components.settings import MIN_HELD_OUT
from components.verdict import BEYOND_NOISE, Check, nearest_its_limit

_MOST_SLIDE = 1.5  # tolerances that a run of pushes may lose in all


def judge(case: Case) -> Finding:
    rival = case.rival
    if not (held_out := case.new_to_both):
        left = len(case.real.new_to_baseline.rows) if case.real.new_to_baseline else 0
        raise CannotJudge(
            f"The model to compare with has trained on all but {left} of the "
            f"{len(case.real.held_out.rows):,} held-out images, and a comparison needs "
            f"{MIN_HELD_OUT}. Add new images, or replace it unseen with gate.skip=baseline."
        )
    counts = case.counts(held_out, case.candidate, rival)
    case.floor(case.extractor, counts[0], held_out)
    (test,) = significance.in_rounds(
        counts, lambda count: [no_worse(case, "baseline", case.extractor, count, "tolerance")]
    )
    served = case.baseline if isinstance(case.baseline, Served) else None
    facts = served.facts(model_folder.MANIFEST).get("metrics", {}) if served else {}
    check, slide = after_slide(test, float(facts.get("slide") or 0))
    first = case.distance(
        case.images(held_out, case.extractor, counts[0]),
        case.samples(case.extractor, counts[0], held_out, rival),
    )
    figures = {
        "baseline": first.value,
        "tolerance": test.limit,
        "slide": slide,
        "difference": test.value,
        "difference_error": test.error,
    }
    of_classes = [] if test.fails else _classes(case)
    lost = [one for one in of_classes if one[1].fails]
    check = nearest_its_limit([check, *(one.check() for _, one in lost)])
    is_loosened = bool(of_classes) and case.settings.raises("max_class_loss")
    return Finding(check.loosened_if(is_loosened), figures, classes.word_on_each(lost))


def no_worse(case: Case, name: str, choice: Choice, count: int, setting: str) -> Test:
    """Returns the test that the candidate's distance is no worse than the baseline's.

    `setting` names the gate setting that can state its tolerance.
    """
    held_out = case.real.new_to_baseline or case.real.held_out
    real = case.images(held_out, choice, count)
    own, other = (
        case.distance(real, case.samples(choice, count, held_out, source))
        for source in (case.candidate, case.rival)
    )
    loss, error = own.value - other.value, own.error_against(other)
    how = (
        "within the noise"
        if abs(loss) <= BEYOND_NOISE * error
        else "worse"
        if loss > 0
        else "better"
    )
    saw = (
        f"On the same {count:,} images, its {choice.distance_name} is {own.value:.1f}, and "
        f"{case.rival_title} scores {other.value:.1f}: {how}.{_converted(case)}"
    )
    fix = f"{LONGER} If the loss is acceptable, raise gate.{setting}."
    stated = getattr(case.settings, setting)
    return Test(name, loss, 0, 0, error, RATE_OF_A_COMPARISON, saw, fix, own.groups, stated)


def _converted(case: Case) -> str:
    if not isinstance(case.rival, str):
        return ""
    shapes = case.reference.generator(case.rival).shape, case.real.training.dataset.shape
    then, now = ("×".join(map(str, shape)) for shape in shapes)
    return f" That model's {then} images were converted to {now} for scoring." * (then != now)


def after_slide(test: Test, slide: float) -> tuple[Check, float]:
    """Returns the check, less the tolerance that earlier pushes have used up, and the new slide.

    The slide is how far a model is behind the best so far. It is counted in tolerances, because a
    distance would lose its meaning with another extractor or count.
    """
    whole, check = test.limit, test.check()
    if (left := whole * min(1.0, max(0.0, _MOST_SLIDE - slide))) < whole:
        saw = f"{test.saw} Earlier pushes have used up {whole - left:.2g} of the tolerance."
        check = replace(test, stated=left, saw=saw).check().loosened_if(check.is_loosened)
    return check, max(0.0, slide + test.value / whole) if whole > 0 else 0.0


def _classes(case: Case) -> classes.ClassTests:
    """A distance hardly notices that one rare class has gone bad."""
    if not all(classes.has_labels(case, one) for one in (case.candidate, case.rival)):
        return []

    def measure(times: classes.Times) -> classes.ClassTests:
        own, other = (classes.evidence(case, times, one) for one in (case.candidate, case.rival))
        return class_losses(own, other, case.rival_title, case.settings.max_class_loss)

    try:
        return classes.in_rounds(measure)
    except NotRun:
        return []


def class_losses(
    own: classes.Evidence, other: classes.Evidence, title: str, most: float
) -> classes.ClassTests:
    """Tests, for each class that both models draw, that the candidate keeps it as distinct."""
    shared = np.intersect1d(own.samples.labels, other.samples.labels)
    rivals = [
        one.samples._replace(
            labels=np.where(np.isin(one.samples.labels, shared), one.samples.labels, -1)
        )
        for one in (own, other)
    ]
    fix = "Add images of that class, or raise gate.max_class_loss if the loss is acceptable."
    tests: classes.ClassTests = []
    for number in shared:
        (now, error), (before, other_error) = (one.separation(number) for one in rivals)
        if own.real.count_groups(number) >= classes.FEWEST and before > 0 and np.isfinite(now):
            name, error = own.names[number], np.hypot(error, other_error)
            saw = (
                f"A classifier tells its samples of {name} from its others with an AUC of "
                f"{(1 + now) / 2:.2f}, and those of {title} with {(1 + before) / 2:.2f}."
            )
            rate, loss = RATE / len(shared), before - max(now, 0)  # no more than it had
            tests.append(((name,), Test("baseline", loss, 0, most * before, error, rate, saw, fix)))
    return tests
